"""Where the secrets of a document are. In the samples, each stands between ⟦ and ⟧."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from invivo.core.redaction.scanning import secrets_in_file
from tests.secrets.samples import RANDOM, read, unmarked

BODY = "\n".join([RANDOM + RANDOM[:28]] * 3 + ["Qw=="])
BEGIN, END = (f"-----{each} RSA PRIVATE KEY-----" for each in ("BEGIN", "END"))
JWT = ".".join(["eyJ" + "hbGciOiJIUzI1NiJ9", "eyJ" + "zdWIiOiI0MiJ9", RANDOM])

SAMPLES = {
    "a.py": [
        'password: str = "⟦oak tree⟧"',
        'def f(user, password: str | None = "⟦oak⟧", host="db"):',
        'SECRET_KEY = b"⟦oak⟧"',
        'os.environ["API_TOKEN"] = "⟦oak⟧"',
        'CLIENT_SECRET = """⟦oak\nelm⟧"""\nport = "80"',
        'secret = (\n    "⟦oak⟧"\n    "⟦elm⟧"\n)',
        r'password = "⟦oak\"elm⟧"; user = "ann"',
        'password = os.getenv("PW", "⟦oak⟧")',
        'password = os.getenv("PW") or "⟦oak⟧"',
        'x = os.environ.get("DB_PASSWORD", "⟦oak⟧")',
        'if password == "⟦oak⟧":',
        'API_KEYS = ["⟦oak⟧", "⟦elm⟧"]',
        'headers = {"Authorization": "Bearer ⟦oak⟧", "Accept": "text/plain"}',
        'send([("Cookie", "⟦sid=1⟧"), ("Accept", "text/plain")])',
        'run(["pg", "--password", "⟦oak⟧", "orders"])',
        'dsn = "host=db password=⟦oak⟧ port=5432"',
        'url = "postgres://ann:⟦p@ss@w0rd⟧@db:5432/x?mail=a@b.c"',
        r'body = "{\"password\": \"⟦oak⟧\", \"n\": 1}"',
        f'token = "⟦{RANDOM}⟧"',
        f'connect("⟦{JWT}⟧", "⟦gh{"p"}_{RANDOM}⟧", "⟦AK{"IA"}{RANDOM[:16].upper()}⟧")',
        f'KEY = """{BEGIN}\n⟦{BODY}⟧\n{END}"""',
        "# password: ⟦oak-tree-42⟧",
        'print("Enter password: ", end="")',
        'password = input("Password: ")',
        'password = os.environ["DB_PASSWORD"]',
        'password = request.form.get("password", "")',
        'headers["Authorization"] = f"Bearer {token}"',
        'fields = ("user", "password", "email")',
        'token = "NAME"; sort_key = "by-surname"; PASSWORD_FIELD = "pw"',
        'class Credentials:\n    """Who logs in."""',
        'raise ValueError("invalid password: too short")',
        f'if line == "{BEGIN}":\n    continue\nif line == "{END}":',
        'password = "<redacted:Ab3Cd>"; secret = "<redacted>"',
    ],
    "a.c": [
        '#define API_KEY "⟦oak⟧"',
        '#define DB_PASSWORD \\\n    "⟦oak⟧"',
        'static const char password[32] = "⟦oak⟧";',
        'std::string password{"⟦oak⟧"};',
        'auto secret = R"(⟦oak"elm⟧)";',
        'if (strcmp(password, "⟦oak⟧") == 0)',
        "uint8_t aes_key[] = {⟦0x1, 0x2, 0x3, 0x4, 0x5, 0x6, 0x7, 0x8⟧};",
        "#define TOKEN_PLUS 43\n#define MAX_PASSWORD 4096",
        'printf("password: %s\\n", password);',
    ],
    "a.go": ['password := "⟦oak⟧"', "var apiKey string = `⟦oak⟧`", 'x := "ann:⟦oak⟧@tcp(db)/x"'],
    "a.rs": ['const API_KEY: &\'static str = "⟦oak⟧";', 'let secret = String::from("⟦oak⟧");'],
    "A.java": ['source.setPassword("⟦oak⟧");', 'props.put("password", "⟦oak⟧");'],
    "a.ts": ['const apiKey = process.env.KEY ?? "⟦oak⟧";', 'type = hidden ? "password" : "text";'],
    "a.st": ["sPassword : STRING(20) := '⟦oak⟧';", "sPassword := sInput;"],
    "a.e": ["密码 ＝ “⟦橡树⟧”", '.常量 数据库密码, "⟦oak⟧"', "密码 ＝ 编辑框1.内容"],
    "a.sql": ["CREATE USER ann WITH PASSWORD '⟦it''s⟧';", "ALTER USER a IDENTIFIED BY '⟦oak⟧';"],
    "a.json": [
        '{"password": "⟦oak⟧", "port": 80}',
        r'{"config": "{\"inner\": \"{\\\"secret\\\": \\\"⟦oak⟧\\\"}\"}"}',
        '[{"name": "DB_PASSWORD", "value": "⟦oak⟧"}, {"name": "PORT", "value": "80"}]',
        '{"key": "' + BEGIN + "\\n⟦" + BODY.replace("\n", "\\n") + "⟧\\n" + END + '\\n"}',
    ],
    "a.xml": [
        "<password>⟦oak elm⟧</password><user>ann</user>",
        '<add key="ApiKey" value="⟦oak⟧"/>',
        '<add connectionString="Server=db;Password=⟦oak elm⟧;User Id=ann"/>',
        "<![CDATA[VAR sPassword : STRING := '⟦oak⟧'; END_VAR sPassword := sInput;]]>",
    ],
    ".env": [
        "DB_PASSWORD=⟦oak&elm,ash;fir⟧\nPORT=80",
        r'APP_SECRET="⟦oak\"elm⟧" # live',
        'APP_SECRET="⟦oak\nelm⟧"\nPORT=80',
        "export TOKEN=⟦oak⟧",
        "DB_PASSWORD=\nPORT=80\nPWD=/home/ann\nAPI_KEY=${OTHER}",
    ],
    "a.yaml.bak": [
        "password: ⟦oak elm ash⟧ # live\nport: 80",
        "db:\n  private_key: |\n    ⟦oak\n\n    elm⟧\n  port: 80",
        "password: ⟦oak\n  elm⟧\nport: 80",
        "password:\n  ⟦oak⟧\nport: 80",
        "password: '⟦it''s⟧'",
        "api_keys:\n- ⟦oak⟧\n- ⟦elm⟧\nport: 80",
        "db: {password: ⟦oak⟧, port: 80}",
        "env:\n- name: DB_PASSWORD\n  value: ⟦oak elm⟧\n- name: PORT\n  value: '80'",
        "env:\n- value: ⟦oak⟧\n  name: DB_PASSWORD\n- name: PORT\n  value: '80'",
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      name: db\n      key: password",
        "kind: Secret\ndata:\n  first: ⟦b2Fr⟧\n---\nkind: ConfigMap\ndata:\n  first: shown",
        "environment:\n  - POSTGRES_PASSWORD=⟦postgres⟧\n  - PGDATA=/var/lib/postgresql",
        "secrets:\n  - db_password\ntoken: ${{ secrets.TOKEN }}",
        "password: ${DB_PASSWORD:⟦oak⟧}",
    ],
    "a.ini": ["password = ⟦oak # elm⟧\nport = 80", "api.key=⟦oak\\\n  elm⟧\nport=80"],
    "a.sh": [
        "PGPASSWORD=⟦oak⟧ psql -h db",
        "export API_TOKEN='⟦oak elm⟧'",
        "upload --token ⟦oak⟧ --retries 3",
        'curl -H "Authorization: Token ⟦oak⟧" -u ann:⟦elm⟧ https://example.test',
        "mysql -u root -p⟦oak⟧ orders",
        'echo "${DB_PASSWORD:-⟦oak⟧}"',
        'PASSWORD="$1"; TOKEN=$(cat file); login --password "$PASSWORD" --password-stdin',
    ],
    "Dockerfile": [
        "ENV API_KEY ⟦oak elm⟧",
        "ENV A=1 DB_PASSWORD=⟦oak⟧ B=2",
        "ARG NPM_TOKEN\nRUN x",
    ],
    "notes.txt": [
        "> Cookie: ⟦theme=dark; sid=oak⟧\n> Accept: text/plain",
        "user=ann password=⟦oak,elm⟧ port=80",
        "GET /x?token=⟦oak⟧&page=2",
        "cannot load credentials: open /etc/x: no such file",
        "token: NAME, token=velocity",
        f"⟦{BODY}⟧\n{END}",
        f"{BEGIN}\n⟦{RANDOM}⟧",
        "http://localhost:8080/users/ann@example.test",
    ],
    ".pgpass": ["db:5432:orders:ann:⟦oak⟧"],
    ".netrc": ["machine db login ann password ⟦oak⟧"],
    "api_key.txt": ["⟦oak⟧\n"],
}
MARKED = [(name, each) for name, samples in SAMPLES.items() for each in samples]
MARKED += read(Path(__file__).with_name("samples.txt"))


def marked(text, name):
    for start, stop in reversed(secrets_in_file(text, name)):
        text = f"{text[:start]}⟦{text[start:stop]}⟧{text[stop:]}"
    return text


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("name", "sample"), MARKED)
def test_a_secret_is_found_from_its_start_to_its_end(name, sample, line_end):
    sample = sample.replace("\n", line_end)
    assert marked(unmarked(sample), name) == sample


@pytest.mark.parametrize(("name", "sample"), MARKED)
def test_what_is_masked_is_not_masked_again(name, sample):
    assert secrets_in_file(re.sub("(?s)⟦.*?⟧", "<redacted:Ab3Cd>", sample), name) == []


PIECES = [x for _, each in MARKED for x in re.findall(r"\w+|\W", unmarked(each))]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.sampled_from([*PIECES, "\ud800", "İ", "\r", "password", "="]), max_size=30),
    st.sampled_from(list(SAMPLES)),
)
def test_spans_are_sorted_disjoint_and_inside_the_text(pieces, name):
    text = "".join(pieces)
    ends = [-1, *(x for span in secrets_in_file(text, name) for x in span), len(text) + 1]
    assert ends == sorted(set(ends))
