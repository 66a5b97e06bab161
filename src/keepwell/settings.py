"""Plain settings. A keyword beats a KEEPWELL_* variable, which beats keepwell.toml."""

import json
import os
import re
import tomllib
import unicodedata
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from keepwell.errors import ConfigError, InvalidInput, suggest
from keepwell.text import read_text

DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"
CONFIG_NAME = "keepwell.toml"
USER_PART = "{user_id}"
_PREFIX = "KEEPWELL_"

Seconds = Annotated[float, Field(gt=0, le=86_400)]
Count = Annotated[int, Field(gt=0)]
# Always; when each named argument has one of the listed values; or when a function of the arguments agrees.
UnattendedRule = bool | dict[str, Any] | Callable[[dict[str, Any]], bool]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class ProviderSettings(Section):
    base_url: str | None = None
    api_key: SecretStr | None = None
    timeout: Seconds | None = None
    retries: Annotated[int, Field(ge=0)] = 3
    # These two defaults give way to the model's profile, if it has one.
    max_output_tokens: Count = 4096
    context_length: Count = 8192
    tool_calling: Literal["auto", "native", "json"] = "auto"
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    reasoning: Literal["off", "low", "medium", "high"] | None = None
    # Further keywords for the provider's LangChain class.
    options: dict[str, Any] = Field(default={}, repr=False)


class MemorySettings(Section):
    budget: Annotated[int, Field(ge=200)] = 3000
    # None is on, unless the policy limits keys.
    mentions: bool | None = None
    mentions_budget: Annotated[int, Field(ge=200)] = 1500
    # Hold every save that a model makes for the user's approval.
    review_saves: bool = False
    extract: bool = False
    extraction_model: Any = None
    # How the store's namespaces begin. None keeps what the home was last given; [] is the built-in rule.
    namespace: list[str] | None = None
    # Labels of the store that show only what was put under them.
    own_labels: list[str] = []

    @field_validator("extract")
    @classmethod
    def _saves_nothing_unseen(cls, extract: bool, info: ValidationInfo) -> bool:
        if extract and info.data.get("review_saves"):
            raise ValueError("extraction saves with nobody asked, so it must be off while review_saves is on")
        return extract

    @field_validator("namespace")
    @classmethod
    def _names_the_user_once(cls, parts: list[str] | None) -> list[str] | None:
        if parts and parts.count(USER_PART) != 1:
            raise ValueError(f'exactly one part must be "{USER_PART}"')
        return parts


class ThreadSettings(Section):
    summarize_after: Count = 40
    summarize_tokens: Count = 24_000
    keep: Count = 12
    summary_model: Any = None
    retention_days: Annotated[float, Field(gt=0, le=36_500)] | None = None
    lease_seconds: Seconds = 10
    # How many checkpoints `assistant.checkpointer` keeps for each thread.
    checkpoints: Annotated[int, Field(ge=2)] = 40


class ActionSettings(Section):
    expire_hours: Annotated[float, Field(gt=0, le=8760)] = 24
    timeout: Seconds = 60
    approval_days: Annotated[float, Field(gt=0, le=365)] = 7
    audit_days: Annotated[float, Field(gt=0, le=36_500)] = 365
    notify: bool = True


class ApprovalRule(Section):
    tool: str
    when: Any = None
    approvers: Any
    count: Count = 1
    notify: list[str] = []


class WebhookSettings(Section):
    url: str = Field(pattern="^https?://.", repr=False)
    secret: SecretStr
    timeout: Seconds = 15


class SmtpSettings(Section):
    host: str
    sender: str
    port: Annotated[int, Field(gt=0, lt=65536)] | None = None
    security: Literal["starttls", "tls", "none"] = "starttls"
    username: str | None = None
    password: SecretStr | None = None
    ca_file: Path | None = None
    allowed_domains: list[str] = []
    timeout: Seconds = 20


class WebSearchSettings(Section):
    provider: Literal["searxng", "brave", "ddgs"]
    url: str | None = None
    api_key: SecretStr | None = None
    results: Annotated[int, Field(ge=1, le=20)] = 5


class McpServerSettings(Section):
    command: str | None = None
    args: list[str] = []
    cwd: Path | None = None
    env: dict[str, str] = Field(default={}, repr=False)
    url: str | None = None
    headers: dict[str, str] = Field(default={}, repr=False)
    # A function from a user's `Context` to further headers, or its "module:name".
    user_headers: Any = None
    read_only: list[str] = []
    connect_timeout: Seconds = 20

    @model_validator(mode="after")
    def _one_transport(self) -> "McpServerSettings":
        if (self.command is None) == (self.url is None):
            raise ValueError("give either command or url")
        return self


class SearchSettings(Section):
    cache_mb: Annotated[float, Field(gt=0)] = 512
    fusion: Literal["scores", "rrf"] = "scores"
    reranker: str | None = None


class OidcSettings(Section):
    issuer: str
    client_id: str
    client_secret: SecretStr | None = None
    scopes: list[str] = ["openid", "profile", "email"]
    session_hours: Annotated[float, Field(gt=0, le=168)] = 12


class Price(Section):
    """Of a million tokens. Cached input costs as much as other input unless it has a price."""

    input: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    output: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    cached_input: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None


class ServerSettings(Section):
    title: str = "Keepwell"
    starters: list[str] = []
    public_url: str | None = None
    allowed_hosts: list[str] = []
    requests_per_minute: Count = 300
    max_turns: Count = 1_000
    drain_seconds: Seconds = 30
    jwks_url: str | None = None
    issuer: str | None = None
    audience: str | None = None
    user_claim: str = "sub"
    groups_claim: str = "groups"
    oidc: OidcSettings | None = None
    admin_groups: list[str] = []
    metrics_groups: list[str] = []
    upload_mb: Count = 25


class Settings(Section):
    """A field typed `Any` takes text from a file or an object from code; its feature checks it."""

    model: Any = None
    fallback_model: Any = None
    home: Path = Path(".keepwell")
    database: SecretStr | None = None
    # None is a file in a SQLite home, and no file on PostgreSQL.
    deletion_log: Path | None = None
    embedder: Any = DEFAULT_EMBEDDER
    prompt: str = ""
    tools: list[Any] = []
    disabled_tools: list[str] = []
    middleware: list[Any] = []
    on_pending: Any = None
    # The field of the run's context that names the user, in an agent of your own.
    user_field: str = "user_id"
    # A function from the assistant to a graph of your own, or its "module:name". Evals run that graph.
    agent: Any = None
    policy: Any = "personal"
    dry_run: bool | dict[str, bool] = True
    unattended: dict[str, UnattendedRule] = {}
    approvals: list[ApprovalRule] = []
    context: Any = None
    timezone: str | None = None
    max_model_calls: Count = 20
    tool_timeout: Seconds = 30
    daily_tokens: Count | None = None
    prices: dict[str, Price] = {}
    currency: Annotated[str, Field(pattern="^[A-Z]{3}$")] = "USD"
    # A SQLite home up to this size is rebuilt at each deletion, and a larger one at this hour of the day.
    purge_limit_mb: Annotated[float, Field(ge=0)] = 64
    purge_hour: Annotated[int, Field(ge=0, le=23)] | Literal["never"] = 3
    trace_content: bool = False
    provider: ProviderSettings = Field(default_factory=ProviderSettings)
    memory: MemorySettings = Field(default_factory=MemorySettings)
    threads: ThreadSettings = Field(default_factory=ThreadSettings)
    actions: ActionSettings = Field(default_factory=ActionSettings)
    search: SearchSettings = Field(default_factory=SearchSettings)
    server: ServerSettings = Field(default_factory=ServerSettings)
    smtp: SmtpSettings | None = None
    webhook: WebhookSettings | None = None
    web_search: WebSearchSettings | None = None
    mcp: dict[str, McpServerSettings] = {}

    @field_validator("unattended")
    @classmethod
    def _no_empty_condition(cls, rules: dict[str, UnattendedRule]) -> dict[str, UnattendedRule]:
        for tool, rule in rules.items():
            if rule == {}:
                raise ValueError(f"the rule for {tool!r} names no argument. To allow every call, write true")
        return rules

    def is_dry_run(self, tool: str) -> bool:
        return self.dry_run if isinstance(self.dry_run, bool) else self.dry_run.get(tool, True)


def load_settings(file: Path | None = None, /, **keywords: Any) -> Settings:
    values = _from_file(file) if file else {}
    for source in (_from_environment(), {key: value for key, value in keywords.items() if value is not None}):
        values = _merged(values, source)
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise ConfigError(_explain(error)) from None


def _from_file(file: Path) -> dict[str, Any]:
    try:
        text = read_text(file, limit_mb=1)
        values = tomllib.loads(text)
    except InvalidInput as error:
        raise ConfigError(str(error)) from None
    except tomllib.TOMLDecodeError as error:
        fix = _look_alike(text) or "Fix that line; text goes in straight quotes."
        raise ConfigError(f"{file} is not valid TOML: {error}. {fix}") from None
    # Paths start at the file, so that a job finds the same data from any working folder.
    servers = values["mcp"].values() if isinstance(values.get("mcp"), dict) else []
    paths = [
        (values, "home", ".keepwell"),
        (values, "deletion_log", None),
        (values.get("smtp"), "ca_file", None),
        *((each, "cwd", ".") for each in servers),
    ]
    for table, key, default in paths:
        if isinstance(table, dict) and isinstance(path := table.get(key, default), str):
            table[key] = file.parent / Path(path).expanduser()
    return values


def _look_alike(text: str) -> str | None:
    """Names a character that was pasted from a web page, and cannot be told from a space or seen at all."""
    for number, line in enumerate(text.split("\n"), 1):
        for character in re.sub(r"""'.*?'|".*?"|#.*""", "", line):
            if character != " " and unicodedata.category(character) in ("Zs", "Cf"):
                return f"Line {number} holds a {unicodedata.name(character).lower()}. Type that line again."
    return None


def _from_environment() -> dict[str, Any]:
    values: dict[str, Any] = {}
    for variable, text in os.environ.items():
        if not variable.startswith(_PREFIX) or not text:
            continue
        path = variable.removeprefix(_PREFIX).lower().split("__")
        # A near miss is a typo to report. Anything else is not ours: Kubernetes sets KEEPWELL_PORT.
        if not get_close_matches(path[0], Settings.model_fields, cutoff=0.8) and len(path) == 1:
            continue
        is_text = path[-1] in ("prompt", "password", "api_key", "client_secret")
        value: Any = text if is_text else _parse_variable(text)
        for key in reversed(path):
            value = {key: value}
        values = _merged(values, value)
    return values


def _parse_variable(text: str) -> Any:
    try:
        return json.loads(text) if text[0] in "[{" else text
    except ValueError:
        return text


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        # An empty table clears the one below it, and a rule for unattended calls is never half replaced.
        both_tables = value and isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merged(merged[key], value) if both_tables and key != "unattended" else value
    return merged


def _explain(error: ValidationError) -> str:
    # A misspelt key also makes the right one missing: name the cause, not the effect.
    problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    path = [str(part) for part in problem["loc"]]
    if problem["type"] == "extra_forbidden":
        name = ".".join(path)
        if len(path) > 1 and path[-1] in Settings.model_fields:
            return f"Unknown setting {name!r}. Move {path[-1]} above the first [table]."
        return f"Unknown setting {name!r}. {suggest(path[-1], _section(path[0], len(path)).model_fields)}"
    name = path[0] if path[0] == "dry_run" else ".".join(path[:2] if path[0] == "unattended" else path)
    if problem["type"] == "missing":
        return f"The setting {name!r} is missing. Add it."
    return f"The setting {name!r} is wrong: {problem['msg'].removeprefix('Value error, ')}. Change it."


def _section(key: str, depth: int) -> type[BaseModel]:
    if depth == 1:
        return Settings
    annotation = Settings.model_fields[key].annotation
    kinds: list[Any] = [annotation, *get_args(annotation)]
    section: type[BaseModel] = next(kind for kind in kinds if Section in getattr(kind, "__bases__", ()))
    return section
