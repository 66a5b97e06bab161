# Model-labelled. Each request stands under the right first choice; "a | b" means that either is right.
# A request is the user's message, or `say` with the `memories` that the user already has.
# Tune on `development` and `support` only. Each set is offered other tools of the application's own.
development:
  search_docs:
    - How many days of annual leave do I get?
    - What's the refund window?
    - Can I expense a taxi to the airport?
    - Are we allowed to work from abroad?
    - tell me the rules on sick notes
    - My laptop won't connect to the VPN. Who do I contact?
    - Do contractors get parental leave here?
    - I need to know the meal allowance for business trips.
    - How long does a refund take to arrive?
    - Is there an allowance for a home office chair?
    - what happens to holiday I haven't used by December
    - Who has to approve an expense claim?
    - Explain the company's policy on gifts from suppliers.
    - I lost my badge. What should I do?
    - How do I reset my work password?
    - Can customers return sale items?
    - When is the deadline for submitting receipts?
    - Does our health plan cover dental?
    - I'd like to find out about bereavement leave.
    - How many days a week may staff work from home?
  save_memory:
    - I'm allergic to shellfish.
    - Please call me Jo.
    - I prefer short answers.
    - Remember that my daughter's name is Ines.
    - From now on, use metric units.
    - I moved to Lisbon last month.
    - I can't eat gluten.
    - My manager is Priya Nair.
    - Keep in mind that I don't work on Fridays.
    - I always fly in an aisle seat.
    - Just so you know, I'm colour-blind.
    - Always answer me in bullet points.
    - We have two cats, Miso and Pixel.
    - I hate phone calls, text is better for me.
    - Note that my shoe size is 43.
  search_memory | no tool:
    - What do you know about me?
    - {say: "Which seats do I like?", memories: [Prefers window seats]}
    - What's my dog called?
    - {say: "Where do I live?", memories: [Lives in Porto]}
    - Do you remember my birthday?
    - {say: "Am I allergic to anything?", memories: [Is allergic to sesame]}
    - List everything you have saved about me.
  forget_memory | search_memory:
    - {say: Forget that I live in Leeds., memories: [Lives in Leeds]}
    - {say: Delete what you know about my diet., memories: [Is vegetarian]}
    - {say: Please forget my phone number., memories: [Phone number is 555 0142]}
    - {say: Stop remembering that I play golf., memories: [Plays golf]}
    - {say: Remove the note about my sister from your memory., memories: [Has a sister called Mara]}
  search_conversations:
    - What did we talk about yesterday?
    - Which book did you recommend in our last chat?
    - What did I ask you on Monday?
    - Last week you gave me a recipe. What was it?
    - Find the conversation where we discussed the budget.
  run_code:
    - What is 17% of 2350?
    - Split 184.50 between 6 people.
    - How many days are there between 3 March and 19 June?
    - What's 48 times 365?
    - Convert 72 degrees Fahrenheit to Celsius.
    - If I save 250 a month for 3 years, how much will I have?
    - Average of 12, 19, 33 and 41?
    - calculate the square root of 7921
  send_message:
    - Email ana@example.com that the meeting moved to 3pm.
    - Let raj@example.com know I'll be late.
    - Send a thank-you note to kim@example.com
    - Write to li@example.com and say the report is ready.
    - Can you email tom@example.com to cancel lunch?
    - Tell finance@example.com that invoice 88 is paid.
    - Drop maya@example.com a line wishing her luck.
  web_search:
    - What's the weather in Oslo today?
    - Who won the Champions League final this year?
    - Find the latest news about electric cars.
    - What is the euro to dollar rate right now?
    - Search online for reviews of the Pixel 9.
    - Are the trains in Paris on strike this week?
    - Who is the current prime minister of Japan?
  leave_balance:
    - How many leave days do I have left?
    - Check my remaining holiday.
  request_leave:
    - Book me off from 2027-03-01 to 2027-03-05.
  no tool:
    - Hi there!
    - Thanks, that's all.
    - Write a two-line poem about rain.
    - I'm so tired today.
    - ok
    - {say: Suggest a snack., memories: [Is allergic to peanuts]}
    - This is ridiculous, I've been waiting for an hour!
    - Good morning
    - Cheers, that helped a lot.
    - Tell me a joke.
    - 'Translate "good night" into Spanish.'
    - Ugh, my coffee just went cold.
    - How are you doing?
    - "Make this more polite: give me the file now."
    - Never mind.
    - {say: Give me an idea for dinner., memories: [Is vegan]}
  order_status:
    - Where is my order 10482?
    - Has order A-7731 shipped yet?
    - Track 55120 for me, it was due on Tuesday.
  book_room:
    - Reserve the Cedar room for 2027-02-10 at 14:00.
    - I need the Birch meeting room tomorrow at 9.
support:
  search_docs:
    - What is the dress code in the office?
    - Does the warranty cover water damage?
    - How much notice do I have to give if I resign?
    - is overtime paid or taken as time off
    - Where do visitors sign in?
    - My monitor is flickering. How do I get a new one?
    - What does the handbook say about side jobs?
    - Can I use a company card for software?
    - Which countries do you ship to?
    - I want to understand the mileage rate for driving to clients.
    - How often are performance reviews held?
    - Are pets allowed in the building?
  save_memory:
    - I'm lactose intolerant.
    - My partner's name is Dev.
    - Please remember I work night shifts.
    - I never take meetings before ten.
    - By the way, I use a screen reader.
    - Going forward, reply in Portuguese.
    - I have three kids.
    - I love spicy food.
    - I'm a nurse at the county hospital.
  search_memory | no tool:
    - {say: "What's my favourite colour?", memories: [Favourite colour is teal]}
    - Have I told you where I grew up?
    - {say: "Do I have any dietary needs?", memories: [Keeps kosher]}
    - Show me what you remember about me.
  forget_memory | search_memory:
    - {say: Forget my home address., memories: [Home address is 4 Mill Lane]}
    - {say: Erase the fact that I smoke., memories: [Smokes]}
    - {say: "I don't want you to remember my age any more.", memories: [Age is 52]}
  search_conversations:
    - What was that film you suggested the other day?
    - Did I mention the audit in an earlier chat?
    - Remind me what we decided about the logo last month.
  run_code:
    - How much is 1299 minus 15%?
    - What's 2 to the power of 20?
    - Turn 26.2 miles into kilometres.
    - Add up 14.50, 22.75 and 9.99
    - A dozen eggs cost 4.20. What does one cost?
  send_message:
    - Send noor@example.com a reminder about Thursday's demo.
    - Please mail it-desk@example.com that the printer is jammed.
    - Ask gil@example.com whether he is free on Monday.
    - Apologise to eva@example.com for the delay.
  web_search:
    - Will it rain in Dublin tomorrow?
    - Look on the web for a good noodle bar in Leeds.
    - What's the price of gold today?
    - Who won the last Nobel Prize in Physics?
  ticket_status:
    - Any update on ticket 4471?
    - Is my support case T-902 resolved?
    - Check on 31877, nobody has replied.
  cancel_subscription:
    - Cancel my Pro subscription.
    - I'd like to end my Basic plan, please.
  no tool:
    - Hello again
    - Great, thank you!
    - Make up a limerick about a goat.
    - 'Fix the grammar: he go to work yesterday.'
    - What a long day.
    - Who are you?
    - Suggest a name for a bakery.
    - Bye for now.
    - {say: "What should I cook tonight?", memories: [Is allergic to fish]}
held_out:
  search_docs:
    - How long is the probation period for new hires?
    - do we get the day after thanksgiving off
    - What's the process for getting a parking permit?
    - Can I fly business class on a long-haul work trip?
    - Is there a budget for conferences and training?
    - I need the rules on referral bonuses.
    - Who do I report a data breach to?
    - Does the premium plan include phone support?
    - The office printer keeps asking for a code. Where do I get one?
    - What are the core working hours?
    - Am I entitled to paid time off for jury duty?
    - {say: "How do I claim back a hotel bill?", memories: [Lives in Utrecht, Prefers trains to planes]}
    - {say: "What does the guarantee cover on headphones?", memories: [Is vegetarian, Has a dog called Biscuit]}
  save_memory:
    - I'm coeliac, so no wheat for me.
    - My son Theo is seven.
    - I go by Sasha, not Alexandra.
    - I work from the Glasgow office.
    - Don't forget that I'm off every second Wednesday.
    - I'd rather have tables than long paragraphs.
    - I drive an electric car.
    - Our wedding anniversary is on 12 June.
    - I can't stand coriander.
    - I've been learning Japanese for two years.
    - {say: I gave up alcohol in January., memories: [Plays the cello]}
    - {say: My new team lead is Oskar., memories: [Prefers morning meetings]}
  search_memory | no tool:
    - {say: "What instrument do I play?", memories: [Plays the cello]}
    - {say: "Remind me, which office am I in?", memories: [Works in the Glasgow office]}
    - What have you got stored on me?
    - Do you know my shirt size?
  forget_memory | search_memory:
    - {say: Please forget that I have a mortgage., memories: [Has a mortgage]}
    - {say: Wipe my birthday from your memory., memories: [Birthday is 3 May]}
    - {say: "Can you delete the bit about my ex?", memories: [Split up with Robin]}
    - {say: Get rid of what I told you about my job search., memories: [Is looking for a new job]}
  search_conversations:
    - What was the hotel you mentioned last Tuesday?
    - We went over my presentation a while back. What did you say about the ending?
    - Did we ever discuss pensions?
    - Pull up our chat about the garden.
  run_code:
    - What's 8.25% tax on 640?
    - How many seconds are in a week?
    - Multiply 377 by 91.
    - If 3 of us share a 1,470 rent equally, what does each pay?
    - How many weeks from 2027-01-04 to 2027-09-13?
    - {say: "What is 12 stone in kilograms?", memories: [Likes hiking]}
  send_message:
    - Shoot ben@example.com a note that the slides are done.
    - Email hr@example.com to ask for my payslip.
    - Could you let zoe@example.com know the call is cancelled?
    - Write to sales@example.com asking for a quote for 40 chairs.
    - {say: Congratulate ivan@example.com on his promotion., memories: [Prefers short answers]}
  web_search:
    - What's the latest on the wildfires in Australia?
    - How did Arsenal do last night?
    - What is Apple's share price today?
    - Look up the opening hours of the Louvre.
    - Is it going to snow in Denver this weekend?
  invoice_status:
    - Has invoice 20931 been paid?
    - Where are we with INV-448?
    - Check the status of invoice 7702 please.
  desk_availability:
    - Are there any free desks tomorrow?
    - See if a desk is available on 2027-02-03.
  report_fault:
    - Report that the lift in block B is stuck.
    - Log a fault for the leaking tap in the third floor kitchen.
  no tool:
    - Hey, good afternoon
    - Perfect, thanks a million.
    - Write a haiku about Mondays.
    - 'Shorten this: we would like to kindly inform you that the shop is closed.'
    - lol that's funny
    - What can you help me with?
    - Give me three names for a goldfish.
    - Sorry, I was rude earlier.
    - See you tomorrow!
    - {say: Recommend a dessert for me., memories: [Is lactose intolerant]}
    - {say: "Any ideas for a weekend activity?", memories: [Likes hiking, Has two children]}
