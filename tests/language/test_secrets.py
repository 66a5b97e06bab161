import pytest
from hypothesis import given
from hypothesis import strategies as st

from keepwell.language.secrets import BANK, CARD, KEY, NATIONAL_ID, PASSWORD, find_secrets, redact

# Keys are joined here so that no scanner takes this file for a leak.
FILLER = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
SECRETS = {
    PASSWORD: [
        "My password is hunter2",
        "My password is sunshine",
        "My wifi password is butterfly",
        "My wifi password is Beijing",
        "My wifi password is the blue elephant",
        "The wifi password is correct horse battery staple",
        "Password for the staging server is Tr0ub4dor&3",
        "password: swordfish",
        "Bank password: amazing",
        "My password is 'something'",
        "DB_PASSWORD=opensesame",
        '{"password": "letmein"}',
        "Changed her password to Summer2031!",
        "I changed my password to bluebird",
        "Gmail password hunter2",
        "hunter2 is my password",
        "Uses Pa55word! as his email password",
        "My password's marmalade",
        "Login: sam / Xy7!kq92",
        "postgresql://sam:s3cret@db.example.com/app",
        "Mein Passwort ist Sonnenschein",
        "Mon mot de passe est soleil",
        "我的密码是abc123",
        "Mother's maiden name is Kowalski",
        "Seed phrase: abandon ability able about above absent",
        "My PIN is 4821",
        "my pin is 4821",
        "pin: 0000",
        "The PIN for my debit card is 1987",
        "PIN ４８２１",
        "4821 is my card PIN",
        "The door code is 7734",
        "The combination to the safe is 12-34-56",
    ],
    KEY: [
        f"sk-ant-api03-{FILLER}",
        f"Uses ghp_{FILLER} for CI",
        "AKIA" + "IOSFODNN7EXAMPLE",
        "xoxb-" + "1234567890-abcdefghij",
        f"sk_live_{FILLER[:20]}",
        "My API key is 9f8e7d6c5b4a39281706",
        "api_key=abcdefghijklmnop",
        "My API key is sk-abc123",
        f"Authorization: Bearer {FILLER[:12]}",
        f"eyJ{FILLER}.eyJ{FILLER}.{FILLER}",
        "-----BEGIN OPENSSH " + "PRIVATE KEY-----\nb3BlbnNzaA==",
        f"Remember {FILLER}",
    ],
    CARD: [
        "4111 1111 1111 1111",
        "Pays with 4111-1111-1111-1111",
        "4111111111111111 12/31 123",
        "4111\xa01111\xa01111\xa01111",
        "Amex 3782 822463 10005",
        "Use 5555555555554444 for the order",
        "For my order use card 4111 1111 1111 1111",
        "Card number is 1234 5678 9012 3456",
        "CVV 123",
        "For booking use 4242 4242 4242 4242",
    ],
    BANK: [
        "GB82 WEST 1234 5698 7654 32",
        "Send it to DE89370400440532013000 please",
        "de89 3704 0044 0532 0130 00",
        "Bank account number is 12345678",
        "Sort code 20-00-00",
        "Routing number 021000021",
        "My account is 12345678 at Barclays bank",
    ],
    NATIONAL_ID: [
        "123-45-6789",
        "My SSN is 123456789",
        "Social security number: 123 45 6789",
        "NI number QQ 12 34 56 C",
        "Passport number is X1234567",
        "Driver's license D123-4567-8901",
        "Aadhaar 2345 6789 0123",
        "My national ID is 850101-1234",
    ],
}
HARMLESS = [
    "Uses a password manager",
    "Her password manager is 1Password",
    "Passwords are kept in Bitwarden",
    "My password is stored in 1Password",
    "Forgot his password on Monday",
    "Needs a password reset",
    "Password reset ticket is INC0012345",
    "The password is too long",
    "My password was reset yesterday",
    "The password is 12 characters long",
    "Changes the password every 90 days",
    "Wants the password policy explained",
    "Changed my password to something stronger",
    "Prefers passkeys to passwords",
    "Has a bus pass: monthly",
    "Forgot her PIN in 2023",
    "Likes to pin 2024 reports to the top",
    "Collects pins",
    "Rotates the API key every month",
    "The API key is stored in the vault",
    "The token limit is 200000",
    "Her secret is patience",
    "Uses sk-learn-compatible-estimators",
    "Phone is +1 415 555 0132",
    "Phone is 415-555-0132",
    "Mobile: +49 151 2345 6789",
    "Order number 4111111111111111",
    "Order 112-4567890-1234567",
    "Tracking number 9400 1000 0000 0000 0000 00",
    "ISBN 978-0-306-40615-7",
    "Card ends in 4242",
    "Library card number is 29001234567890",
    "Frequent flyer number is 123456789",
    "Customer account number is 88412345",
    "Employee id is 1234567",
    "Works at a bank, phone 020 7946 0958",
    "Passport expires in 2031",
    "Passport expires 2031-04-30",
    "Postcode is SW1A 1AA, zip code 94110",
    "last seen: 2031-04-30T10:15:00Z",
    "last seen: 1735689600000",
    "Commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "Id 123e4567-e89b-12d3-a456-426614174000",
    f"Notes are at https://docs.example.com/d/{FILLER}/edit",
    "Owns AbstractSingletonProxyFactoryBean2Impl",
    "Signs in with Office365",
    "Logs in with sam1990@example.com",
    "Is allergic to peanuts",
]


@pytest.mark.parametrize(("kind", "text"), [(kind, text) for kind in SECRETS for text in SECRETS[kind]])
def test_a_secret_is_found(kind, text):
    assert kind in {secret.kind for secret in find_secrets(text)}


@pytest.mark.parametrize("text", HARMLESS)
def test_a_harmless_mention_passes(text):
    assert list(find_secrets(text)) == []


def test_redaction_leaves_the_rest_readable():
    text = f"Cannot reach postgresql://sam:s3cret@db/app with sk-{FILLER}."
    assert redact(text) == "Cannot reach postgresql://sam:[redacted]@db/app with [redacted]."
    assert redact("GET /v1?q=a&api_key=abc failed") == "GET /v1?q=a&api_key=[redacted] failed"


@given(st.text("0123456789", min_size=14, max_size=14), st.sampled_from(["", " ", "-"]))
def test_one_check_digit_in_ten_makes_a_card_number(middle, gap):
    numbers = [f"4{middle}{last}" for last in range(10)]
    written = [gap.join(number[start : start + 4] for start in range(0, 16, 4)) for number in numbers]
    assert sum(redact(f"Use {each} today") == "Use [redacted] today" for each in written) == 1


@pytest.mark.parametrize(
    "piece", ["1", "1 ", "a1", "password ", "pin ", "sk-", "://a:", "eyJ", "token for ", "ab12 "]
)
def test_a_secret_is_found_after_a_long_run_of_near_misses(piece):
    assert redact(piece * (50_000 // len(piece)) + ". My PIN is 4821").endswith("[redacted]")
