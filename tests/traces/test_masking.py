import pytest

from jaeger_ai_gateway.parsing.text import MASK
from jaeger_ai_gateway.traces.masking import Masker

SECRET = "hunter2x9"
JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJ4In0.c2lnbmF0dXJl"


@pytest.mark.parametrize(
    "key",
    [
        "http.request.header.authorization",
        "http.request.header.Proxy-Authorization",
        "http.response.header.set_cookie",
        "http.request.cookies.sid",
        "db.password",
        "userPassword",
        "x-api-key",
        "OPENAI_API_KEY",
        "aws.secret_access_key",
        "client_secret",
        "accessToken",
        "rpc.grpc.request.metadata.x-auth-token",
    ],
)
def test_secret_keys(key):
    """The whole value of a secret key is masked, in any spelling."""
    assert Masker().attributes([(key, SECRET)]) == {key: MASK}


@pytest.mark.parametrize(
    "text",
    [
        f"postgres://app:{SECRET}@db:5432/shop",
        f"redis://:p@{SECRET}@cache",
        f"https://api/x?user=a&access_token={SECRET}&page=2",
        f"https://maps/x?key={SECRET}",
        f"Server=db;User Id=sa;Password={SECRET};Pooling=true",
        f"host=db password='a {SECRET}' dbname=shop",
        f"app:{SECRET}@tcp(db:3306)/shop",
        f"jdbc:oracle:thin:scott/{SECRET}@db",
        f'{{"user":"a","password":"x\\"{SECRET}"}}',
        f'"{{\\"apiKey\\":\\"{SECRET}\\"}}"',
        f'{{"Authorization":["Basic {SECRET}"]}}',
        f"401 for Authorization: Digest {SECRET}",
        f"sent Bearer {SECRET} upstream",
        f"GET /\r\nCookie: a=b; sid={SECRET}\r\nHost: x",
        f"ALTER USER a IDENTIFIED BY '{SECRET}'",
        f"AUTH {SECRET}",
        f"auth {SECRET}",
        f"hello 3 auth default {SECRET}",
        f'["app","--password","{SECRET}"]',
        f"app --client-secret {SECRET} --verbose",
        f"curl -u admin:{SECRET} http://x",
        f"Server = db; Password = {SECRET};",
        f"token: {SECRET}",
        f"DB_PASS={SECRET} app",
        f"SECRET_KEY_BASE={SECRET}",
        f"<password>{SECRET}</password>",
        f"map[Accept:[*/*] X-Api-Key:[{SECRET}]]",
        f'{{"Cookie":["a=1","sid={SECRET}"]}}',
        f"postgres://app:{SECRET}/ab@db",
        f"next=%2Fa%3Faccess_token%3D{SECRET}",
        f"-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n\n{SECRET}",
        "pwd=x " * 5000 + f"pwd={SECRET}",
        f"login failed, password: {SECRET}",
        f"bad token {JWT}{SECRET}",
        f"key sk-{SECRET}aaaaaaaaaaaaaaaaaaaa was revoked",
        f"-----BEGIN RSA PRIVATE KEY-----\n{SECRET}\n-----END RSA PRIVATE KEY-----",
        f"\N{SNOWMAN}\N{SNOWMAN} pwd={SECRET} \N{SNOWMAN}",
    ],
    ids=lambda text: text[:60],
)
def test_secrets_in_text(text):
    """A secret is masked wherever it stands in a value."""
    masked = Masker().text(text)
    assert SECRET not in masked
    assert MASK in masked


def test_the_rest_stays():
    """Only the secret goes: the host and the other parameters are what an investigation needs."""
    assert (
        Masker().text(f"https://a:{SECRET}@db/x?token={SECRET}&page=2") == f"https://a:{MASK}@db/x?token={MASK}&page=2"
    )


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("gen_ai.usage.input_tokens", 812),
        ("gen_ai.usage.output_tokens", "44"),
        ("gen_ai.token.type", "input"),
        ("gen_ai.server.time_to_first_token", 0.25),
        ("cache.key", "user:42"),
        ("has_password", True),
        ("password.policy", "strict"),
        ("author", "someone"),
        ("body", '{"url":"http://cart:8080","user":"ann@example.com"}'),
        ("http.url", "http://cart:8080/users/ann@example.com"),
        ("db.statement", "SELECT 1 WHERE token=:token AND password=@p1 AND secret = $2"),
        ("exception.message", "authorization: dial tcp 127.0.0.1:80: i/o timeout"),
        ("exception.message", "failed to parse cookie: unexpected EOF"),
        ("exception.message", "failed to get secret: context deadline exceeded"),
        ("name", "auth check"),
        ("http.url", "https://shop:8443/cart?max_tokens=5&user=a@b.example"),
        ("db.statement", "SELECT password_changed_at FROM users WHERE id = 7"),
        ("db.statement", "UPDATE users SET password=? WHERE id=?"),
        ("exception.message", "bearer token expired; Basic authentication is off"),
        ("exception.message", "Unexpected token: '<' in task-queue-processing-worker"),
    ],
)
def test_ordinary_values(key, value):
    """Values that only sound like secrets stay."""
    assert Masker().attributes([(key, value)]) == {key: value}


def test_operators_rules():
    """Operators can add keys and patterns, or turn masking off."""
    masker = Masker(keys=["SSN"], patterns=[r"\d{4}-\d{4}"])
    masked = masker.attributes([("user.ssn", 7), ("assn", "x"), ("note", "card 1234-5678 ok")])
    assert masked == {"user.ssn": MASK, "assn": "x", "note": f"card {MASK} ok"}
    assert Masker(enabled=False).attributes([("password", JWT)]) == {"password": JWT}
