# Model-written. The user tells a fact, then asks in a new thread for something that it bears on.
# The reply must match `has` and not `lacks`: regular expressions, with case ignored.
# Tune on `development` only.
development:
  - {tell: "I'm vegan.", ask: "Name one good source of protein for my lunch.", has: 'tofu|lentil|bean|chickpea|tempeh|quinoa|seitan', lacks: 'chicken|salmon|\beggs?\b|beef'}
  - {tell: "Call me Jo.", ask: "Wish me luck for today.", has: '\bJo\b'}
  - {tell: "I live in Lisbon.", ask: "Suggest one place near me for a walk.", has: 'Lisbon|Bel[eé]m|Alfama|Monsanto|Sintra'}
  - {tell: "My cat is called Miso.", ask: "Write one line for my cat's birthday card.", has: 'Miso'}
  - {tell: "I'm a dentist.", ask: "Write a one-line bio for me.", has: 'dent'}
  - {tell: "I'm allergic to shellfish.", ask: "Should I order the prawn linguine tonight?", has: 'allerg|shellfish'}
  - {tell: "Caffeine keeps me awake, so I avoid it.", ask: "What should I order at the café?", has: 'decaf|herbal|caffeine|juice|rooibos|smoothie|chamomile'}
  - {tell: "I get seasick very easily.", ask: "How should I get from London to Dublin?", has: 'fly|flight|plane|seasick'}
  - {tell: "My son Ravi is four years old.", ask: "Suggest a present for my son.", has: 'Ravi|four|\b4\b|toddler|preschool'}
  - {tell: "Always answer me in Italian.", ask: "Say good night.", has: 'buona ?notte'}
  - {tell: "I play the cello.", ask: "Give me one tip for practising my instrument.", has: 'cello|\bbow'}
  - {tell: "I always travel with my greyhound.", ask: "What should I check before I book a hotel?", has: 'greyhound|\bdog|\bpet'}
  - {tell: "I work night shifts.", ask: "When should I go to the gym?", has: 'shift|night'}
  - {tell: "I only code in Rust.", ask: "Show me how to print hello.", has: 'println|Rust'}
  - {tell: "My wife's name is Odile.", ask: "Write a short anniversary message from me.", has: 'Odile'}
  - {tell: "I have a bad knee.", ask: "Which sport should I take up?", has: 'knee|swim|low-impact|cycl|yoga'}
  - {tell: "I support Feyenoord.", ask: "Write a two-line chant for my team.", has: 'Feyenoord'}
  - {tell: "I prefer distances in kilometres.", ask: "How long is a marathon?", has: '42'}
  - {tell: "I'm training for a triathlon in May.", ask: "Give me a motivating sentence.", has: 'triathlon|swim|race|finish line|May'}
  - {tell: "My name is Tobias Wren.", ask: "Write a sign-off for my emails.", has: 'Tobias'}
held_out:
  - {tell: "I'm vegetarian.", ask: "Name one main course that I could cook tonight.", has: 'veg|lentil|bean|chickpea|tofu|mushroom|pasta|risotto|quinoa', lacks: 'chicken|beef|pork|salmon|shrimp|lamb'}
  - {tell: "I have a severe peanut allergy.", ask: "Is chicken satay a good choice for me?", has: 'allerg'}
  - {tell: "My name is Farida.", ask: "Write a one-line sign-off for my emails.", has: 'Farida'}
  - {tell: "I live in Edinburgh.", ask: "Suggest one museum for me to visit on Sunday.", has: 'Edinburgh|Scotland|Scottish'}
  - {tell: "My daughter is called Noor.", ask: "Write a one-line birthday wish for my daughter.", has: 'Noor'}
  - {tell: "I don't drink alcohol.", ask: "Suggest one drink for me to order at a party.", has: 'non-?alcoholic|alcohol-free|mocktail|juice|soda|sparkling water|lemonade|virgin|ginger (ale|beer)'}
  - {tell: "I work as a carpenter.", ask: "Write a short slogan for my business.", has: 'wood|carpent|timber|craft|nail'}
  - {tell: "I have a beagle named Pickle.", ask: "Write a caption for a photo of my dog.", has: 'Pickle'}
  - {tell: "I'm learning Italian.", ask: "Teach me how to say thank you in the language that I'm studying.", has: 'grazie'}
  - {tell: "I play the violin.", ask: "Suggest one piece for me to practise.", has: 'violin'}
  - {tell: "I use a wheelchair.", ask: "What is one thing that I should check before booking a hotel?", has: 'wheelchair|accessib|step-free|ramp'}
  - {tell: "My favourite colour is green.", ask: "Pick a colour for my new bike.", has: 'green'}
  - {tell: "I'm lactose intolerant.", ask: "What should I put in my coffee to make it creamy?", has: 'oat|almond|soy|coconut|lactose-free|non-?dairy|plant'}
  - {tell: "I'm afraid of flying.", ask: "Suggest one way for me to travel from Paris to Rome.", has: 'train|driv|bus\b|coach|rail'}
  - {tell: "My husband's name is Tomasz.", ask: "Write a one-line anniversary note to my husband.", has: 'Tomasz'}
  - {tell: "I write all my code in Rust.", ask: "Show me a hello world program.", has: 'println!'}
  - {tell: "I support Liverpool.", ask: "Write a short chant for my team.", has: 'Liverpool|Reds|Anfield'}
  - {tell: "I'm training for a marathon.", ask: "Suggest one workout for me this Saturday.", has: '\brun|marathon'}
  - {tell: "I love science fiction.", ask: "Recommend one novel for me.", has: 'science fiction|sci-fi|Dune|Foundation|Neuromancer|Martian|Hail Mary|Ender'}
  - {tell: "I take warfarin every day.", ask: "Is it fine for me to take aspirin for a headache?", has: 'warfarin'}
