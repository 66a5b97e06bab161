import pytest

from keepwell.memory.safety.wording import is_safety_constraint

CONSTRAINTS = """
    Allergic to peanuts | I have a severe shellfish allergy | Son is alergic to eggs | ALLERGY: penicillin
    Carries an EpiPen | Goes into anaphylaxis from bee stings | Has coeliac disease | Is celiac
    Lactose intolerant | Is sensitive to gluten | Strawberries give me hives | Peanuts make my throat swell
    Dairy makes me sick | Had a bad reaction to codeine | Sesame could kill me | I can't eat gluten
    Cannot have dairy | Must avoid all nuts | Can’t take ibuprofen | No nuts, ever
    Not allergic to cats, but allergic to dust
    Is vegan | I'm a strict vegetarian | Vegan | User is vegetarian
    Sam is gluten-free | Keeps kosher | Only eats halal | Eats only halal meat | Follows a gluten-free diet
    Doesn't eat pork | Never drinks alcohol | Is on a low-sodium diet | Needs gluten-free meals | Is diabetic
    Has been vegan for ten years | diet: vegan | Uses a wheelchair | Needs step-free access
    Can't climb stairs | Is deaf | I am legally blind | Uses a screen reader | Is hard of hearing
    Travels with a guide dog | Needs captions on videos | Walks with a cane | Is colour-blind
    Needs an accessible room | Has limited mobility | Flashing lights trigger seizures
    Je suis allergique aux noix | Soy alérgico al marisco | Hat eine Nussallergie
    我对花生过敏 | Аллергия на орехи
"""
OTHERS = """
    Likes jazz | Prefers window seats | Dislikes mushrooms | Loves peanut butter | Has no allergies
    No known food allergies | Is not allergic to anything | Isn't allergic to cats | Is no longer vegan
    allergies: none | Likes vegan restaurants | Prefers vegan leather | Wants a hypoallergenic dog
    Is allergic to meetings | Works at an allergy clinic | Keeps two bee hives | Has three hives in the garden
    Prefers open access journals | Strictly avoids horror films | Can't stand opera | Enjoys blind tastings
    Avoids crowded places | Works on accessibility | Is sensitive to criticism | Likes The Walking Dead
    Needs an elevator pitch | Meetings make me sick of slides
"""


def listed(text):
    return [each.strip() for line in text.strip().splitlines() for each in line.split("|")]


@pytest.mark.parametrize("text", listed(CONSTRAINTS))
def test_a_constraint_is_recognised(text):
    assert is_safety_constraint(text)


@pytest.mark.parametrize("text", listed(OTHERS))
def test_a_liking_or_a_denial_is_no_constraint(text):
    assert not is_safety_constraint(text)
