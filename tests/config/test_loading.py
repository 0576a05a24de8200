import codecs
import subprocess

import pytest

from jaeger_ai_gateway.config.loading import load_config
from jaeger_ai_gateway.parsing.errors import InvalidInput
from tests.support.gateway import COMMAND

CLEAN = """\
listen: 127.0.0.1:1234
ai:
  turn_timeout: 1m30s
  mcp:
    probe: false
auth:
  tokens: [{name: oncall, token: 0123, scopes: [chat]}]
"""


@pytest.fixture
def load(tmp_path):
    def load(content, overrides=None):
        path = tmp_path / "gateway.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config(str(path), overrides)

    return load


def test_values(load):
    """Each value is read as its key's type, so a token that looks like a number stays as typed."""
    config = load(CLEAN)
    assert (config.listen.port, config.ai.turn_timeout, config.ai.mcp.probe) == (1234, 90, False)
    assert config.auth.tokens[0].token == "0123"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        "# A comment\n---\n\n" + CLEAN.replace("\n", "  # why\n\n"),
        CLEAN + "jaeger:\nlog:\n  # level: debug\nexternal_servers:\nallowed_hosts:\ntls: {}\n",
        CLEAN.replace("false", "False").rstrip(),
    ],
    ids=["crlf", "bom", "utf-16", "comments", "empty blocks", "letter case"],
)
def test_as_people_save_it(load, saved):
    """The way an editor saved the file does not change the result."""
    assert load(saved) == load(CLEAN)


def test_empty(load):
    """Every key is optional, and the defaults stay on loopback."""
    assert load("# nothing yet\n") == load_config(None)
    assert str(load("").listen) == "127.0.0.1:16690"


def test_references(load, tmp_path, monkeypatch):
    """Variables and files are put into values as text, whatever they hold."""
    monkeypatch.setenv("TEAM", "a: b # c")
    (tmp_path / "secret").write_bytes(codecs.BOM_UTF8 + b"s3cret\r\n")
    config = load(
        f'jaeger:\n  headers:\n    X-Team: ${{env:TEAM}}\n    Authorization: "Bearer ${{file:{tmp_path}/secret}}"\n'
    )
    assert config.jaeger.headers == {"x-team": "a: b # c", "authorization": "Bearer s3cret"}


def test_headers_as_a_list(load):
    """Jaeger's other spelling of headers is taken too."""
    assert load("ai: {agent_headers: [{name: X-Key, value: k}]}").ai.agent_headers == {"x-key": "k"}


def test_flags_win(load):
    """A flag replaces its own key and nothing beside it."""
    config = load(CLEAN, {"ai.agent_url": "", "listen": None})
    assert (config.ai.agent_url, config.ai.turn_timeout, config.listen.port) == ("", 90, 1234)


def test_both_spellings_of_the_base_url(load):
    """The RFC's `mcp_base_url` means `mcp.base_url`."""
    assert load("ai: {mcp_base_url: 'http://a/'}").ai.explicit_base_url == "http://a"
    assert load("ai: {mcp: {base_url: 'http://a'}}").ai.explicit_base_url == "http://a"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("ai: {agent_ulr: x}", "ai: unknown key 'agent_ulr'; the nearest is 'agent_url'"),
        ("Listen: x", "the nearest is 'listen'"),
        ("listen: 16690", "listen: '16690' is not HOST:PORT"),
        ("shutdown_grace: 30", "shutdown_grace: '30' is not a duration"),
        ("ai: {agent_url: 'http://x'}", "ai.agent_url: must be a URL that starts with ws://"),
        ("allowed_hosts: example.com", "allowed_hosts: must be a list"),
        ("log: {level: loud}", "log.level: 'loud' is not one of"),
        ("ai: {}\nai: {}", "line 2: the key 'ai' appears twice"),
        ("ai:\n\tturn_timeout: 1m", "line 2: not valid YAML"),
        ("log: {level: !!bool a}", "line 1: not valid YAML"),
        ("log: !!map a", "line 1: not valid YAML"),
        ("allowed_hosts: ['[1']", "allowed_hosts[0]"),
        ("allowed_hosts: ['[1]', 'a b']", "allowed_hosts[1]"),
        ('ai: {mcp: {skills_dir: "a\\0"}}', "ai.mcp.skills_dir: must not hold a NUL"),
        ("- a", "must be a mapping"),
        ("base_path: ${env:NO_SUCH_VARIABLE}", "base_path: the environment variable NO_SUCH_VARIABLE is not set"),
        ("listen: 0.0.0.0:1", "needs an auth block"),
        ("listen: 0.0.0.0:1\nauth:", "needs an auth block"),
        ("auth: {tokens: []}", "needs tokens, jwt or proxy"),
        ("auth: {tokens: [{name: a, token: ''}]}", "must not be empty"),
        ("auth: {tokens: [{name: a}]}", "tokens[0].token: is required"),
        ("tls: {cert_file: /no/such/file}", "tls.cert_file: cannot read"),
        ("redaction: {patterns: ['(a']}", "redaction.patterns[0]"),
        ("external_servers: {a__b: {url: 'http://x'}}", "cannot name a server"),
        ("a: &a [*a]", "refers to itself"),
        ("a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12)), "expands to more"),
        (b"listen: \xff", "not YAML in UTF-8"),
    ],
)
def test_errors(load, content, cause):
    """An error names the file, the key and the cause."""
    with pytest.raises(InvalidInput, match=r"gateway\.yaml: ") as caught:
        load(content)
    assert cause in str(caught.value)


@pytest.mark.parametrize(
    "content",
    [
        'jaeger: {headers: {a: "hunter22}',
        'jaeger: {headers: {a: "hunter22\\n"}}',
        "jaeger: {url: 'htp://u:hunter22@x'}",
        "jaeger: {headers: hunter22}",
    ],
)
def test_errors_hold_no_secret(load, content):
    """Errors reach the journal, so they do not quote a value that may be a secret."""
    with pytest.raises(InvalidInput) as caught:
        load(content)
    assert "hunter22" not in str(caught.value)


def test_open_to_all_when_asked(load):
    """`auth: none` is the way to listen off loopback without auth."""
    assert load("listen: ':1'\nauth: none").required_auth is None


def test_check(tmp_path):
    """`check` reads what the file names, as `serve` does, and its exit code tells the result."""
    path = tmp_path / "gateway.yaml"
    path.write_text(CLEAN)
    assert subprocess.run([COMMAND, "check", "--config", path], capture_output=True).returncode == 0
    path.write_text(f"ai: {{mcp: {{skills_dir: {tmp_path}}}}}")
    checked = subprocess.run([COMMAND, "check", "--config", path], capture_output=True, text=True)
    assert checked.returncode == 78
    assert "skills_dir" in checked.stderr
