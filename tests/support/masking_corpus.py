"""Attributes for the masker's tests, model-labelled. In the first list, `@@` stands for a secret."""


def _under(key, lines):
    return [(key, line.replace("⏎", "\n")) for line in lines.strip().splitlines()]


_SECRET_KEYS = """
http.request.header.authorization http.request.header.Proxy-Authorization http.response.header.set_cookie
http.request.cookies.sid db.password userPassword x-api-key OPENAI_API_KEY aws.secret_access_key client_secret
accessToken rpc.grpc.request.metadata.x-auth-token http.request.header.x-functions-key apikey PGPASSWORD
rpc.grpc.request.metadata.authorization-bin http.request.header.ocp-apim-subscription-key user.password_hash
http.request.header.x-amz-security-token http.request.header.x-hub-signature-256 http.request.header.x-acme-key
http.request.header.private-token http.request.header.stripe-signature env.STRIPE_KEY GITHUB_TOKEN SECRET_KEY_BASE
db.query.parameter.password user[password] smtp.pass tls.private_key_pem oauth.code_verifier secrets.stripe token
graphql.variables.input.newPassword APIKey JSESSIONID credentials http.request.header.x-goog-api-key password2
"""

SECRETS = [
    *((key, "@@") for key in _SECRET_KEYS.split()),
    ("http.request.header.authorization", '["Bearer @@"]'),
    ("authorization", "Token @@"),
    *_under(
        "url.query",
        """
sig=@@&sv=1
Signature=@@
code=@@&state=1
state=1&code=@@
key=@@
api_key=@@
a=1&amp;sig=@@
X-Amz-Credential=@@%2F20270104%2Fus-east-1&X-Amz-Signature=@@
user%5Bpassword%5D=@@&commit=1
user[password]=@@
grant_type=refresh_token&refresh_token=@@&client_secret=@@
pass%77ord%3D@@
ticket=ST-1-@@
SAMLResponse=@@%3D%3D
filter=%7B%22password%22%3A%22@@%22%7D
next=%2Fa%3Faccess_token%3D@@
next=%252Fa%253Ftoken%253D@@
""",
    ),
    *_under(
        "url.full",
        """
https://storage.googleapis.com/b/o?X-Goog-Algorithm=GOOG4&X-Goog-Signature=@@
/cart;jsessionid=@@
https://shop/cart;JSESSIONID=@@?page=2
https://hooks.slack.com/services/T0001/B0002/@@
/services/T0001/B0002/@@
https://discord.com/api/webhooks/1234567890/@@
https://acme.webhook.office.com/webhookb2/a@b/IncomingWebhook/@@/c
https://api.telegram.org/bot123456789:@@/sendMessage
https://app/callback#access_token=@@&token_type=bearer
https://api/x?user=a&access_token=@@&page=2
https://maps/x?key=@@
https://login/?next=https%3A%2F%2Fbob%3A@@%40db%2F
https://x-access-token:@@@github.com/a/b.git
https://@@0123456789abcdef@o1.ingest.sentry.io/2
postgres://app:@@@db:5432/shop
postgres://app:@@/ab@db
redis://:p@@@@cache
smtp://ann@example.com:@@@mail:587
mongodb+srv://app:@@@c0.example.net/?authSource=admin
jdbc:postgresql://db/shop?user=a&password=@@&ssl=true
jdbc:sqlserver://db:1433;user=sa;password=@@;encrypt=true
jdbc:oracle:thin:scott/@@@db
app:@@@tcp(db:3306)/shop
Server=db;User Id=sa;Password=@@;Pooling=true
Server = db; Password = @@;
Server=db;Password=two @@;Pooling=true
Driver={ODBC};PWD={a;@@};UID=sa
Endpoint=sb://a/;SharedAccessKeyName=root;SharedAccessKey=@@=
AccountName=a;AccountKey=@@==;EndpointSuffix=core.windows.net
cache:6379,password=@@,ssl=True
host=db password='a @@' dbname=shop
""",
    ),
    *_under(
        "db.statement",
        """
UPDATE users SET `password` = '@@' WHERE id = 1
UPDATE "users" SET "password"='it''s @@'
UPDATE [users] SET [password] = N'@@'
SELECT 1 FROM users WHERE password_hash = '@@'
SELECT 1 FROM users u WHERE u.api_key <> '@@'
SELECT 1 FROM users WHERE password = crypt('@@', gen_salt('bf'))
SELECT 1 FROM users WHERE password=MD5('@@')
SELECT 1 FROM keys WHERE api_key IN ('@@', '@@')
SELECT 1 FROM keys WHERE secret LIKE '@@%'
INSERT INTO users (name, password) VALUES ('bob', '@@')
insert into app.users(name,password,age) values('a,(b','@@',3),('c','@@',4)
INSERT INTO "users" ("name", "password") VALUES (lower('Bob'), md5('@@')) RETURNING id
INSERT INTO `users` (`api_token`, `name`)⏎VALUES⏎  ('@@', 'bob')
INSERT INTO users (name, password) SELECT 'bob', '@@'
INSERT INTO users (name, password) VALUES ('bob', '@@
INSERT INTO users (doc, password) VALUES ('{"a": "b"}', '@@')
INSERT INTO events (doc) VALUES ('{"password": "@@"}')
INSERT INTO settings (name, value) VALUES ('api_key', '@@')
UPDATE users SET (name, password) = ('bob', '@@')
ALTER USER a IDENTIFIED BY '@@'
ALTER USER a IDENTIFIED BY @@
CREATE USER a IDENTIFIED WITH mysql_native_password BY '@@'
CREATE ROLE a WITH LOGIN ENCRYPTED PASSWORD '@@'
SET PASSWORD FOR 'a'@'%' = '@@'
duplicate key: Key (api_key)=(@@) already exists
SELECT 1 FROM users WHERE '@@' = password
SELECT 1 FROM users WHERE lower(token) = '@@'
UPDATE users SET password =⏎  '@@'
INSERT INTO users AS u (name, password) VALUES ('bob', '@@')
INSERT INTO users (name, password) OUTPUT inserted.id VALUES ('bob', '@@')
AUTH @@
AUTH default @@
auth @@
hello 3 auth default @@
CONFIG SET requirepass @@
HSET user:1 name bob password @@
db.users.find({name: "bob", password: "@@"})
mutation { login(name: "bob", password: "@@") { id } }
""",
    ),
    *_under(
        "process.command_args",
        """
["app", "-password", "@@"]
["app","--password","@@"]
["app","--db-password=@@"]
["curl", "-u", "bob:@@"]
["/usr/bin/curl", "--user", "bob:@@", "http://x"]
["curl", "-ubob:@@"]
["curl", "-H", "X-Api-Key: @@"]
["curl", "-H", "Authorization: Bearer @@"]
["java", "-Djavax.net.ssl.keyStorePassword=@@", "-jar", "a.jar"]
["mysql", "-uroot", "-p@@"]
["redis-cli", "-h", "cache", "-a", "@@"]
["sh", "-c", "app --token @@"]
['app', '--api-key', '@@']
["AUTH", "@@"]
[1, "--password", "@@"]
[app, --password, @@]
app --client-secret @@ --verbose
app --password "two @@"
curl -u admin:@@ http://x
curl -s \\⏎  -u 'admin:@@' http://x
sshpass -p @@ ssh host
docker login -u bob -p @@
keytool -storepass @@
DB_PASS=@@ app
export AWS_SECRET_ACCESS_KEY="@@"
Command '['app', '--password', '@@']' returned non-zero exit status 1.
""",
    ),
    *_under(
        "body",
        r"""
{"user":"a","password":"x\"@@"}
{"text":"my key:\nsk-proj-@@"}
{"text":"one\npassword=@@\ntwo"}
{"body":"{\"password\":\"@@\"}"}
{"a":"{\"b\":\"{\\\"token\\\":\\\"@@\\\"}\"}"}
"{\"apiKey\":\"@@\"}"
{"name": "DB_PASSWORD", "value": "@@"}
{"env":[{"value":"@@","name":"API_KEY"}]}
{"key":"db.password","value":{"stringValue":"@@"}}
{"password":{"value":"@@"}}
{"secrets":{"stripe":"@@"}}
{"api_keys":["@@","@@"]}
{"pass\u0077ord":"@@"}
{"url":"https:\/\/a:@@@db\/"}
{"url":"https://a/?b=1\u0026sig=@@"}
{"Authorization":["Basic @@"]}
{"Cookie":["a=1","sid=@@"]}
{"headers":[["Accept","*/*"],["X-Api-Key","@@"]]}
{"user":"a","password":"@@
{"user":oops,"password":"@@"}
{"user":"a","password": @@}
{⏎  "password" : "@@"⏎}
got 401 for {"password":"@@"} from db
level=info body={\"password\":\"@@\"}
{'user': 'a', 'password': '@@'}
{'content': 'one\nsk-ant-api03-@@'}
{"user"=>"a", "password"=>"@@"}
{ user: 'a', password: '@@' }
form["password"] = "@@"
Login(user='a', password='@@')
Login(user=a, password=@@)
Login { password: Some("@@") }
{User:a Password:@@}
map[Accept:[*/*] X-Api-Key:[@@]]
http.Header{"Authorization":[]string{"Bearer @@"}}
{&quot;password&quot;:&quot;@@&quot;}
<password>@@</password>
<wsse:Password Type="text">@@</wsse:Password>
<secret><![CDATA[@@]]></secret>
<add key="ApiKey" value="@@"/>
- name: DB_PASSWORD⏎  value: @@
db:⏎  password: @@⏎  port: 5432
password: |⏎  @@
password = @@
Content-Disposition: form-data; name="password"⏎⏎@@⏎--boundary
""",
    ),
    *_under(
        "exception.message",
        """
401 for Authorization: Digest @@
Authorization: Digest username="bob", response="@@"
Authorization: AWS4-HMAC-SHA256 Credential=a/b, SignedHeaders=host, Signature=@@
sent Bearer @@ upstream
GET /⏎Cookie: a=b; sid=@@⏎Host: x
Set-Cookie: sid=@@; Path=/; HttpOnly
x-functions-key: @@
token: @@
login failed, password: @@
invalid token: @@ was refused
Invalid API key: @@
Incorrect API key provided: @@
token @@0123456789 has expired
no such page: /reset-password/@@0123456789
dial bob:@@@db:5432
my password is @@, please remember it
bad token eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJ4In0.@@
key sk-@@aaaaaaaaaaaaaaaaaaaa was revoked
ghp_@@ has expired
-----BEGIN RSA PRIVATE KEY-----⏎@@⏎-----END RSA PRIVATE KEY-----
-----BEGIN RSA PRIVATE KEY-----⏎Proc-Type: 4,ENCRYPTED⏎⏎@@
☃☃ pwd=@@ ☃
Get "https://a/x?token=@@": context deadline exceeded
""",
    ),
]

# A person may choose any of these as a password. They are tried wherever the name says that it is one.
CHOSEN_PASSWORDS = ["swordfish", "123456", "P@ss!w0rd", "my-dog.rex", "pässwört", "a,b&c", "TOP_SECRET"]
PASSWORD_PLACES = [
    "password=@@",
    "user=a password=@@ host=db",
    "password: @@",
    "login failed, password: @@",
    '{"password":"@@"}',
    "postgres://app:@@@db/shop",
    "Server=db;Password=@@;Pooling=true",
    "INSERT INTO users (name, password) VALUES ('bob', '@@')",
    '["curl","-u","bob:@@"]',
    "app --password @@",
    "<password>@@</password>",
    "UPDATE users SET password = md5('@@')",
]

HARMLESS = [
    ("gen_ai.usage.input_tokens", 812),
    ("gen_ai.usage.output_tokens", "44"),
    ("gen_ai.usage.total_tokens", 12345678),
    ("gen_ai.token.type", "input"),
    ("gen_ai.server.time_to_first_token", 0.25),
    ("time_to_first_token", "420000"),
    ("cache.key", "user:42"),
    ("aws.s3.key", "photos/9f8e7d6c5b.jpg"),
    ("messaging.kafka.message.key", "9f8e7d6c5b4a"),
    ("http.request.header.idempotency-key", "9f8e7d6c5b4a"),
    ("http.request.header.x-request-id", "9f8e7d6c5b4a"),
    ("http.response.header.x-error-code", "E9f8e7d"),
    ("session.id", "9f8e7d6c5b4a"),
    ("next_page_token", "CiAKGjBpNDd2Nmp"),
    ("has_password", True),
    ("has_password", "false"),
    ("password.policy", "strict"),
    ("db.password", ""),
    ("db.password", "${DB_PASSWORD}"),
    ("db.password", "********"),
    ("secret.name", "db-7d9f8b6c5"),
    ("secrets.count", 3),
    ("author", "someone"),
    ("payment.authorization", "declined"),
    ("payment.authorization", "insufficient_funds"),
    ("auth", "oauth2"),
    ("auth", 401),
    ("upstream.auth", "auth-service:8443"),
    ("cookie.consent", "analytics"),
    ("render.pass", "shadow"),
    ("code.signature", "(Ljava/lang/String;I)V"),
    ("PWD", "/home/app/current"),
    ("token", "USDC"),
    *_under(
        "service.name",
        """
sk-payments-worker-production-eu
sk-payments-worker-7d9f8b6c5-x2k4q
task-queue-processing-worker-eu-west-1
token-service
auth check
auth:login
secrets:get
POST /oauth/token
GET /reset-password/:token
vault-secrets:1.12.3
AuthService/RefreshToken
auth::token::refresh
""",
    ),
    *_under(
        "url.full",
        """
http://secrets:8200/v1/kv
http://reset-password:8080/a
http://cart:8080/users/ann@example.com
http://cart:8080?user=ann@example.com
http://[::1]:8080/users/ann@example.com
https://shop:8443/cart?max_tokens=5&user=a@b.example
https://shop/errors?code=404&country_code=US
https://shop/geo?code=US&key=name
https://shop/a?token=&page=2
https://shop/a?token={token}&api_key=%7Bkey%7D
https://shop/a?sig=REDACTED&sort_key=a1b2c3d4
https://shop/list?pageToken=CiAKGjBpNDd2Nmp
https://shop/search?q=forgot%20password&author=ann42x
https://shop/?promo_code=X7k2Pq9z
postgres://app:${PASSWORD}@db/shop
postgres://app:***@db/shop
ssh://git@github.com:22/a/b.git
arn:aws:secretsmanager:eu-west-1:123456789012:secret:prod/db-a1B2c3
""",
    ),
    *_under(
        "db.statement",
        """
SELECT 1 WHERE token=:token AND password=@p1 AND secret = $2
SELECT password_changed_at FROM users WHERE id = 7
UPDATE users SET password=? WHERE id=?
UPDATE users SET password=?,name=? WHERE id=?
UPDATE users SET password = %(password)s, token = %s
UPDATE users SET password = NULL, api_key = '' WHERE id = 7
UPDATE users SET password = new_password WHERE id = 7
UPDATE users SET password = crypt($1, gen_salt('bf'))
SELECT 1 FROM a JOIN b ON a.token = b.token
SELECT 1 FROM a t1 JOIN b t2 ON t1.password=t2.password WHERE t1.secret=t2.secret
SELECT 1 FROM users WHERE password IS NOT NULL AND token IN (?, ?)
SELECT 1 FROM users WHERE token IN (SELECT token FROM old WHERE age > 30)
SELECT 1 FROM users WHERE token = $1::uuid
SELECT "password", "name" FROM users WHERE kind = 'password' AND name = 'bob'
INSERT INTO users (name, password) VALUES ('bob', ?)
INSERT INTO users (name, password) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET password = EXCLUDED.password
INSERT INTO users (name, password) VALUES (?, ?) ON DUPLICATE KEY UPDATE password=VALUES(password)
INSERT INTO users (name, password) VALUES (?, crypt(?, gen_salt('bf', 10)))
INSERT INTO usage (model, input_tokens) VALUES ('small', 1234567)
SELECT 1 FROM a JOIN b ON "a"."password" = "b"."password" WHERE a.secret=b.value
SELECT 1 FROM users WHERE password = password_hash
UPDATE users SET password = DEFAULT, secret=:secret1
AUTH ?
HSET user:1 name bob
""",
    ),
    *_under(
        "process.command_args",
        """
["app", "--password-file", "/run/secrets/db"]
["app", "--token", "--verbose"]
["psql", "--no-password", "shop"]
["app", "--max-tokens", "4096", "-p", "8080"]
["docker", "run", "-u", "1000:1000", "-p", "80:80", "app"]
["python", "-u", "app:main"]
["mysql", "-p", "shop"]
["app", "--auth", "oidc"]
["redis-cli", "-u", "redis://cache:6379", "-p", "6379"]
date -u +%H:%M
the --password flag is required
""",
    ),
    *_under(
        "body",
        r"""
{"url":"http://cart:8080","user":"ann@example.com"}
{"usage":{"input_tokens":1234567,"time_to_first_token":0.42}}
{"token":"Hello","logprob":-0.25}
{"password":null,"secret":false,"token":""}
{"properties":{"password":{"type":"string","description":"The user's password"}},"required":["password","email"]}
{"prompt":"Enter your password:","next":"Sign in"}
{"name":"LOG_LEVEL","value":"debug7x2k"}
{"name":"DB_PASSWORD","valueFrom":{"secretKeyRef":{"name":"db-7d9f8","key":"password"}}}
{"auth":{"method":"oidc","status":401}}
{"error":{"code":"a1b2c3d4","key":"user42x9"}}
{"text":"caf\u00e9\n\ttoken: expired\n"}
time_to_first_token=0.42
payment.authorization=declined
token=null password=<hidden> secret={{ secret }}
max_tokens=4096 tokens=120000
C:\new\token\report.txt
    token = request.headers.get("Authorization")
    password = os.getenv("DB_PASSWORD")
    password = getenv("DB_PASSWORD")
pass 'ignore' to skip it
    self.password = get_password(user)
    secret = settings.SECRET_KEY
    if password == other.password:
at auth.Token.refresh(Token.java:42)
""",
    ),
    *_under(
        "exception.message",
        """
failed to refresh token: 503 Service Unavailable
failed to refresh token: 503
failed to check password: 401
failed to check password: timeout
failed to read secret: db-credentials
failed to get secret: AccessDeniedException
failed to get secret: x509: certificate signed by unknown authority
failed to get secret: context deadline exceeded
failed to fetch token: oauth2: cannot fetch token: 400 Bad Request
failed to fetch token: Post "https://login/token": i/o timeout
failed to fetch token: ECONNREFUSED 10.0.0.7:443
failed to parse cookie: unexpected EOF
invalid password: must have 12 characters
authorization: dial tcp 127.0.0.1:80: i/o timeout
dial tcp secrets:8200: connection refused
lookup auth-token:443: no such host
bearer token expired; Basic authentication is off
WWW-Authenticate: Bearer realm="api", error="invalid_token"
Unexpected token: '<' in task-queue-processing-worker
password authentication failed for user "app"
Access denied for user 'app'@'10.0.0.7' (using password: YES)
secret "db-7d9f8b6c5" not found
the token is expired, and the password is case-sensitive
the request is identified by 9f8e7d6c5b4a
rpc error: code = Unauthenticated desc = missing token
error getting credentials: NoCredentialProviders: no valid providers
failed to get token: auth-7d9f8b6c5-x2k4q
token: 2027-01-04T11:35:46Z has passed
token AccessDeniedException
code=503 status=unavailable
--- PASS: TestCheckout (0.02s)
token: 无效的令牌
""",
    ),
]
