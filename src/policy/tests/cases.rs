//! For each built-in rule, settings that break it and settings close to those that break nothing.

use super::{UPSTREAM, WEBHOOK, site_rule};

pub const CLAUDE: &str = r#"A_COMMAND=["claude","-p","--safe-mode","--tools","","--disallowedTools","*","--strict-mcp-config","--disable-slash-commands","--no-session-persistence","--model","M","--system-prompt","TEXT"]; A_ENV=CLAUDE_CODE_DISABLE_ATTACHMENTS,ANTHROPIC_API_KEY; CLAUDE_CODE_DISABLE_ATTACHMENTS=1; ANTHROPIC_API_KEY=k"#;
pub const CODEX: &str = r#"A_COMMAND=["codex","exec","--skip-git-repo-check","--ephemeral","--ignore-user-config","--sandbox","read-only","--color","never","-c","features.shell_tool=false","TEXT"]"#;
pub const LLM: &str =
    r#"A_COMMAND=["llm","prompt","--no-log","--no-stream","-d","scratch.db","-m","M","-s","TEXT"]"#;
pub const OLLAMA: &str =
    r#"A_COMMAND=["ollama","run","--hidethinking","--nowordwrap","M","TEXT"]; A_OUTPUT=payload"#;
pub const GEMINI: &str = r#"A_COMMAND=["gemini","--skip-trust","-e","none","-o","text","-p","TEXT"]; A_ENV=GEMINI_CLI_HOME; GEMINI_CLI_HOME=/srv/gemini"#;
pub const ADAPTER: &str = r#"A_COMMAND=["semula","adapter","claude","--model","M"]; A_ENV=ANTHROPIC_API_KEY,CLAUDE_CODE_MAX_RETRIES; ANTHROPIC_API_KEY=k; CLAUDE_CODE_MAX_RETRIES=2"#;

pub struct Case {
    pub rule: &'static str,
    pub failing: String,
    pub passing: String,
}

#[rustfmt::skip]
pub fn all() -> Vec<Case> {
    let mut cases = Vec::new();
    let mut case = |rule, failing: &str, passing: &str| cases.push(Case { rule, failing: failing.into(), passing: passing.into() });
    let hook = |more: &str| format!("{WEBHOOK}; {more}");
    let site = |fact, require| format!("!site {}", site_rule(fact, require));
    let key = "S_API_KEY=0123456789abcdef";

    case("file-unreadable", "S_API_KEY_FILE=absent", "S_API_KEY_FILE=key");
    case("file-too-large", "S_API_KEY_FILE=huge", "S_API_KEY_FILE=key");
    case("file-not-text", "S_API_KEY_FILE=binary", "S_API_KEY_FILE=key");
    case("env-file-assignment", "!env-file X: 1", "!env-file X=1");
    case("env-file-quotes", "!env-file X='1", "!env-file X='1'");
    case("env-file-curly-quotes", "!env-file X=“1”", "!env-file X=\"1\"");
    case("env-file-expansion", "!env-file X=$HOME/x", "!env-file X='$HOME/x'");
    case("env-file-repeated-name", "!env-file X=1\nX=2", "!env-file X=1\nY=2");
    case("policy-writable", "S_POLICY=shared.toml", "S_POLICY=own.toml");
    case("policy-empty", "S_POLICY=empty", "S_POLICY=own.toml");
    case("policy-syntax", "!site [limits", "!site [limits]");
    case("policy-unknown-name", "!site [limit]", "!site [limits]");
    case("policy-bad-value", &site("process.root", "at_most = 1"), &site("process.root", "is = false"));
    case("policy-repeated-rule", &site("process.root", "is = false").replace("'site'", "'env-loop'"), &site("process.root", "is = false"));
    case("policy-loosens", "!site limits.attempts = 3", "!site limits.attempts = 2");

    case("setting-not-utf8", "S_MODELS=¿", "UNRELATED=¿");
    case("setting-too-long", &format!("S_MODELS={}", "m".repeat(65537)), &format!("S_MODELS={}", "m".repeat(65536)));
    case("setting-given-twice", &format!("{key}; S_API_KEY_FILE=key"), "S_API_KEY=; S_API_KEY_FILE=key");
    case("setting-file-empty", "S_API_KEY_FILE=empty", "S_API_KEY_FILE=key");
    case("setting-unknown", "A_TIMEOUTS=1", "A_TIMEOUT=1");
    case("setting-near-miss", "S_PROT=1", "S_UPSTREAM_KEY=x; S_SECRET=x; S_PORTAGE=1; SEMULAPORT=1");
    case("answerer-both", "A_URL=https://hook.example/", WEBHOOK);
    case("answerer-missing", "A_COMMAND=; !check", "A_COMMAND=");
    case("answerer-missing", "A_COMMAND=; A_TIMEOUT=5", &format!("A_COMMAND=; S_HOSTED=1; {key}; !check"));
    case("answerer-hosted", &format!("S_HOSTED=1; {key}"), &format!("S_HOSTED=0; {key}"));
    case("duration-form", "A_TIMEOUT=soon", "A_TIMEOUT=90s");
    case("duration-form", "S_RECORD_TIMEOUT=inf", "S_RECORD_TIMEOUT=2m");
    case("concurrency-form", "A_CONCURRENCY=1.5", "A_CONCURRENCY=15");
    case("home-form", "A_HOME=/home/x", "A_HOME=Fresh");
    case("output-form", "A_OUTPUT=json", "A_OUTPUT=payload");
    case("label-form", &format!("A_LABEL={}", "é".repeat(201)), &format!("A_LABEL={}", "é".repeat(200)));
    case("label-form", "A_LABEL=a\tb", "A_LABEL=a b");
    case("label-form", &hook("A_LABEL=https://hook.example/"), &hook("A_LABEL=the hook"));
    case("label-form", &format!("{key}; A_LABEL=with 0123456789abcdef"), &format!("{key}; A_LABEL=with 0123"));
    case("host-form", "S_HOST=example.com", "S_HOST=localhost");
    case("port-form", "S_PORT=65536", "S_PORT=65535");
    case("boolean-form", "S_HOSTED=maybe", "S_HOSTED=No");
    case("mode-form", "S_MODE=strict", "S_MODE=replay");
    case("models-form", "S_MODELS=,", "S_MODELS=a,");
    case("log-level-form", "S_LOG=semula=debug", "S_LOG=debug");
    case("log-format-form", "S_LOG_FORMAT=xml", "S_LOG_FORMAT=json");
    case("count-form", "S_QUOTA_ENTRIES=10,000", "S_QUOTA_ENTRIES=10000");
    case("count-form", "S_QUOTA_PARKED_PER_PROJECT=-1", "S_QUOTA_PARKED_PER_PROJECT=none");
    case("size-form", "S_QUOTA_BYTES=9999999999GiB", "S_QUOTA_BYTES=9GiB");
    case("size-form", "S_QUOTA_BODY_BYTES=1M", "S_QUOTA_BODY_BYTES=1MB");
    case("size-form", "S_CACHE_BYTES=none", "S_CACHE_BYTES=0");
    case("quota-positive", "S_QUOTA_ENTRIES=0", "S_QUOTA_ENTRIES=1");
    case("record-timeout-positive", "S_RECORD_TIMEOUT=0", "S_RECORD_TIMEOUT=1ms");
    case("record-timeout-limit", "S_RECORD_TIMEOUT=86401", "S_RECORD_TIMEOUT=24h");
    case("data-dir-form", "S_DATA_DIR=postgres://u:p@h/d", "S_DATA_DIR=a/b/c");
    case("data-dir-form", "S_DATA_DIR=~/data", "S_DATA_DIR=./~");
    case("data-dir-writable", "S_DATA_DIR=key/data", "S_DATA_DIR=run/data");
    case("data-dir-writable", "S_DATA_DIR=bin/ok", "S_DATA_DIR=run");
    case("api-key-length", "S_API_KEY=0123456789abcde", key);
    case("api-key-characters", "S_API_KEY=01234567 9abcdef", key);
    case("hosted-needs-key", "A_COMMAND=; S_HOSTED=1", "A_COMMAND=; S_HOSTED=1; S_API_KEY_FILE=key");
    case("listener-needs-key", "S_HOST=0.0.0.0", &format!("S_HOST=0.0.0.0; {key}"));
    case("database-url-form", "S_DATABASE_URL=postgres://u:p/w@h/d", "S_DATABASE_URL=postgres://u:pw@h/d");
    case("database-url-form", "S_DATABASE_URL=postgres:d", "S_DATABASE_URL=postgres:///d?host=/run");
    case("database-scheme", "S_DATABASE_URL=mysql://h/d", "S_DATABASE_URL=postgresql://h/d");
    case("database-sslmode", "S_DATABASE_URL=postgres://h/d?sslmode=on", "S_DATABASE_URL=postgres://h/d?sslmode=Require&a=b");
    case("database-sslmode", "S_DATABASE_URL=postgres://h/d?ssl-mode=on", "S_DATABASE_URL=postgres://h/d?ssl-mode=verify-full");
    case("database-not-built", "S_DATABASE_URL=postgres://h/d; !no-postgres", "!no-postgres");

    let verified = "S_DATABASE_URL=postgres://h/d?sslmode=verify-full&sslrootcert=";
    case("database-tls-file", &format!("{verified}absent"), &format!("{verified}key&application_name=absent"));
    case("database-tls-file", &format!("{verified}key&ssl-key=absent"), "S_DATABASE_URL=postgres://h/d?sslrootcert=absent");
    let low_port = "S_PORT=80; !kernel net/ipv4/ip_unprivileged_port_start=1024";
    case("port-privileged", &format!("{low_port}; !check"), low_port);
    case("storage-unusable", "S_DATA_DIR=odd; !check", "S_DATA_DIR=run; !check");
    case("storage-not-database", "S_DATA_DIR=old; !check", "S_DATA_DIR=old");
    case("storage-not-key", "S_DATA_DIR=open; !check", &format!("S_DATA_DIR=open; {key}; !check"));

    let offline = |more: &str| format!("A_CONFINE=offline; {more}");
    case("policy-repeated-profile", "!site profile.offline.network = true", "!site profile.own.network = true");
    case("confine-unknown", "A_CONFINE=strict", "A_CONFINE=OFFLINE");
    case("confine-webhook", &offline(WEBHOOK), &hook("A_CONFINE=none"));
    case("bubblewrap-missing", &offline(r#"A_COMMAND=["bin/ok"]; PATH=%/run"#), r#"A_COMMAND=["bin/ok"]; PATH=%/run"#);
    case("bubblewrap-old", &offline("PATH=%/old:%/bin"), &offline("PATH=%/bin:%/old"));
    case("namespaces-off", &offline("!kernel user/max_user_namespaces=0"), &offline("!kernel user/max_user_namespaces=9"));
    case("confine-twice", &offline(r#"A_COMMAND=["bwrap","ok"]"#), r#"A_COMMAND=["bwrap","ok"]"#);
    for failing in ["absent", "~/run", "/dev/null", "/dev/pts", "/proc/self/root/usr"] {
        case("read-unusable", &offline(&format!("A_READ=run:{failing}")), &offline("A_READ=run:key"));
    }
    let links: Vec<String> = (0..512).map(|number| format!("many/{number}")).collect();
    case("read-limit", &offline(&format!("A_READ={}; !many", links.join(":"))), &offline("A_READ=many; !many"));
    case("read-shows-data", &offline("S_DATA_DIR=run/data; A_READ=run"), &offline("A_READ=run"));
    case("read-shows-secret", &offline("S_API_KEY_FILE=key; A_READ=key"), &offline("S_API_KEY_FILE=key"));
    case("read-shows-home", &offline("HOME=%/run; A_READ=run"), &offline("HOME=%; A_READ=run"));
    case("read-shows-sockets", &offline("TMPDIR=run; A_READ=run"), &offline("TMPDIR=run"));
    case("confine-unseen-path", &offline("A_ENV=X; X=%/key"), "A_ENV=X; X=%/key");
    case("read-unused", "A_READ=run", &offline("A_READ=run"));
    case("confine-home", &offline("A_HOME=Inherit"), "A_HOME=inherit");
    case("confine-needs-network", &offline(OLLAMA), &format!("{OLLAMA}; A_CONFINE=network"));
    let keyless = format!("{ADAPTER}; A_ENV=; A_CONCURRENCY=1");
    case("confine-claude-login", &format!("{keyless}; A_CONFINE=network"), &keyless);
    case("size-form", "A_MEMORY=1G", "A_MEMORY=None");
    case("size-form", "A_FILE_BYTES=-1", "A_FILE_BYTES=1kB");
    case("memory-too-low", "A_MEMORY=512", "A_MEMORY=16MiB");
    let capped = |more: &str| format!("{more}; !site limits = {{ memory_bytes = 20000000, file_bytes = 9 }}");
    case("memory-limit", &capped("A_MEMORY=none"), &capped("A_MEMORY=20MB"));
    case("file-bytes-limit", &capped("A_FILE_BYTES=10"), &capped("A_FILE_BYTES=9"));
    case("limit-unused", &hook("A_MEMORY=1GB"), "A_MEMORY=1GB");

    case("timeout-positive", "A_TIMEOUT=0", "A_TIMEOUT=0.1");
    case("timeout-positive", "A_TIMEOUT=-1", "A_TIMEOUT=1");
    case("timeout-limit", "A_TIMEOUT=3600.5", "A_TIMEOUT=3600");
    case("concurrency-positive", "A_CONCURRENCY=0", "A_CONCURRENCY=1");
    case("concurrency-limit", "A_CONCURRENCY=257", "A_CONCURRENCY=256");
    case("env-reserved-prefix", "A_ENV=SEMULA_SECRET; S_SECRET=x", "A_ENV=MY_SEMULA_X; MY_SEMULA_X=x");
    case("env-reserved-prefix", "A_ENV=sEmUlA_Secret; sEmUlA_Secret=x", "A_ENV=SEMULAR; SEMULAR=x");
    case("env-name-form", "A_ENV=X-Y; X-Y=1", "A_ENV=X_1; X_1=1");
    case("env-loop", "A_ENV=X_BASE_URL; X_BASE_URL=http://localhost:8080/v1", "A_ENV=X_BASE_URL; X_BASE_URL=http://localhost:8081/v1");
    case("env-loop", "A_ENV=x_api_base; x_api_base=http://127.0.0.1:8080", "A_ENV=X; X=http://127.0.0.1:8080");
    for failing in ["[]", r#"["ok",1]"#, r#"["ok",]"#, r#"['ok']"#, r#"'["ok"]'"#, r#"{"a":1}"#, r#"["ok","\u0000"]"#] {
        case("command-argv-array", &format!("A_COMMAND={failing}"), r#"A_COMMAND=["ok",""]"#);
    }
    case("command-shell-line", "A_COMMAND=ok -p", r#"A_COMMAND=["ok","-p"]"#);
    case("command-shell-line", r#"A_COMMAND=["ok -p"]"#, r#"A_COMMAND=["with space"]"#);
    case("command-curly-quotes", "A_COMMAND=[“ok”]", r#"A_COMMAND=["ok","“fine”"]"#);
    for failing in ["absent", "", "./answer.py", "./run", "bin/absent one"] {
        case("command-not-found", &format!(r#"A_COMMAND=["{failing}"]"#), r#"A_COMMAND=["bin/ok"]"#);
    }
    case("command-no-shebang", r#"A_COMMAND=["headless"]"#, r#"A_COMMAND=["binary"]"#);
    case("command-interpreter", r#"A_COMMAND=["orphan"]"#, "");
    case("temp-dir-writable", "TMPDIR=%/absent", "TMPDIR=run");
    case("adapter-cli-not-found", &format!("{}; PATH=%/run", ADAPTER.replace("\"semula", "\"bin/semula")), ADAPTER);
    for options in [r#""--program","/bin/sh""#, r#""--model""#, r#""--model=-x""#, r#""--model","M","M""#] {
        case("adapter-arguments", &ADAPTER.replace(r#""--model","M""#, options), &ADAPTER.replace(r#"","M"#, "=M"));
    }
    case("adapter-text-output", &format!("{ADAPTER}; A_OUTPUT=text"), "A_OUTPUT=text");
    for failing in ["hook.example/x", "mailto:x", "https://hook.example/#x", "https://hook.example/a\nb"] {
        case("webhook-url-form", &hook(&format!("A_URL={failing}")), WEBHOOK);
    }
    case("webhook-scheme", &hook("A_URL=ftp://hook.example/"), &hook("A_URL=HTTP://hook.example/"));
    case("webhook-loop", &hook("A_URL=http://127.0.0.1:8080/x"), &hook("A_URL=http://127.0.0.1:8080/x; S_PORT=0"));
    case("webhook-no-roots", &hook("!no-roots"), &hook("A_URL=http://hook.example/; !no-roots"));
    case("bearer-characters", &hook("A_BEARER=Bearer abc"), &hook("A_BEARER= abc "));
    case("bearer-and-login", &hook("A_URL=https://u@hook.example/; A_BEARER=b"), &hook("A_URL=https://u@hook.example/"));
    case("bearer-and-login", &hook("A_URL=https://:p@hook.example/; A_BEARER=b"), &hook("A_BEARER=b"));
    case("bearer-plain-http", &hook("A_URL=http://hook.example/; A_BEARER=b"), &hook("A_URL=http://[::1]:9/; A_BEARER=b"));
    case("bearer-plain-http", &hook("A_URL=http://192.0.2.1/; A_BEARER=b"), &hook("A_URL=http://localhost/; A_BEARER=b"));
    case("bearer-unused", "A_BEARER=b", &hook("A_BEARER=b"));

    let up = |more: &str| format!("{UPSTREAM}; {more}");
    for failing in ["api.example/v1", "https://api.example/v1#x", "https://api.example/v 1"] {
        case("upstream-url-form", &up(&format!("U_URL={failing}")), UPSTREAM);
    }
    for failing in ["chat/completions", "chat/completions/?api-version=1", "embeddings", "responses", "messages"] {
        case("upstream-url-endpoint", &format!("U_URL=https://api.example/v1/{failing}"), "U_URL=https://api.example/embeddings/v1");
    }
    case("answerer-missing", &up("A_TIMEOUT=5"), &up("!check"));
    case("duration-form", &up("U_TIMEOUT=soon"), "U_TIMEOUT=soon");
    case("concurrency-form", &up("U_CONCURRENCY=many"), "U_CONCURRENCY=many");
    case("timeout-positive", &up("U_TIMEOUT=0"), &up("U_TIMEOUT=1ms"));
    case("timeout-limit", &up("U_TIMEOUT=3601"), &up("U_TIMEOUT=1h"));
    case("concurrency-positive", &up("U_CONCURRENCY=0"), &up("U_CONCURRENCY=1"));
    case("concurrency-limit", &up("U_CONCURRENCY=257"), &up("U_CONCURRENCY=256"));
    case("webhook-scheme", "U_URL=ftp://api.example/v1", "U_URL=http://api.example/v1");
    case("webhook-loop", "U_URL=http://localhost:8080/v1", "U_URL=http://localhost:8081/v1");
    case("webhook-no-roots", &up("!no-roots"), "U_URL=http://api.example/v1; !no-roots");
    case("bearer-characters", &up("U_KEY=Bearer abc"), "U_KEY=Bearer abc");
    case("bearer-and-login", "U_URL=https://u:p@api.example/v1; U_KEY=k", &hook("U_URL=https://u:p@api.example/v1; A_BEARER=b"));
    case("bearer-plain-http", "U_URL=http://api.example/v1; U_KEY=k", &hook("U_URL=http://api.example/v1; A_BEARER=b"));
    case("file-unreadable", &up("U_KEY_FILE=absent"), "U_KEY_FILE=absent");
    case("setting-given-twice", &up("U_KEY=k; U_KEY_FILE=key"), "U_KEY=k; U_KEY_FILE=key");
    case("read-shows-secret", "A_CONFINE=offline; A_READ=key; U_KEY_FILE=key", "A_CONFINE=offline; U_URL=https://api.example/v1; U_KEY_FILE=key");

    let argument = |text: &str| format!(r#"A_COMMAND=["ok","{text}"]"#);
    case("command-script-missing", r#"A_COMMAND=["python3","%/absent.py"]"#, r#"A_COMMAND=["python3","%/answer.py"]"#);
    case("command-shebang-options", r#"A_COMMAND=["joined"]"#, "");
    case("command-unloadable", r#"A_COMMAND=["archive"]; !own bin/binary"#, r#"A_COMMAND=["binary"]; !own bin/binary"#);
    case("command-relative-file", &argument("answer.py"), &argument("%/answer.py"));
    case("command-relative-file", &argument("--in=./run"), &argument("run"));
    case("command-relative-script", &argument("elsewhere.py"), &argument("/opt/elsewhere.py"));
    case("command-relative-script", &argument("~/prompt"), &argument("Answer as if you were main.py"));
    case("command-shell-syntax", &argument("|"), &argument("a|b"));
    for failing in ["--api-key=x", "K=sk-0123456789abcdef", "https://u:p@h/", "Bearer 0123456789abcdef"] {
        case("command-credential", &argument(failing), &argument("a task-oriented-assistant-role at https://h:1/@x"));
    }
    case("command-writable", r#"A_COMMAND=["shared"]"#, "");
    case("running-as-root", r#"A_COMMAND=["/bin/sh"]; !root"#, &hook("!root"));
    case("env-unset", "A_ENV=X", "A_ENV=X; X=1");
    case("env-changes-loading", "A_ENV=LD_PRELOAD; LD_PRELOAD=x", "A_ENV=OLD_X; OLD_X=x");
    case("env-no-home", "HOME=", "HOME=; A_HOME=fresh");
    case("env-no-user", "USER=; HOME=; PATH=; TMPDIR=; A_HOME=fresh; A_COMMAND=[\"bin/ok\"]", &hook("USER="));

    // Each of these is a recipe from the first release's guide, with one thing taken away or added.
    for (rule, recipe, from, to) in [
        ("claude-tools", CLAUDE, r#""--tools","""#, r#""--tools","Bash""#),
        ("claude-mcp", CLAUDE, "--strict-mcp-config", "x"),
        ("claude-customisations", CLAUDE, "--safe-mode", "x"),
        ("claude-history", CLAUDE, "--no-session-persistence", "x"),
        ("claude-attachments", CLAUDE, "CLAUDE_CODE_DISABLE_ATTACHMENTS,", ""),
        ("claude-permissions", CLAUDE, "TEXT", "--dangerously-skip-permissions"),
        ("claude-resume", CLAUDE, "TEXT", "--resume=abc"),
        ("claude-envelope", CLAUDE, "TEXT", "--output-format=json"),
        ("claude-shared-login", CLAUDE, ",ANTHROPIC_API_KEY", ""),
        ("codex-git-check", CODEX, "--skip-git-repo-check", "x"),
        ("codex-history", CODEX, "--ephemeral", "x"),
        ("codex-user-config", CODEX, "--ignore-user-config", "x"),
        ("codex-sandbox", CODEX, "read-only", "workspace-write"),
        ("codex-shell", CODEX, "tool=false", "tool=true"),
        ("codex-unattended", CODEX, "TEXT", "--full-auto"),
        ("codex-resume", CODEX, "TEXT", "resume"),
        ("llm-history", LLM, "--no-log", "x"),
        ("llm-tools", LLM, "TEXT", "-T"),
        ("llm-resume", LLM, "TEXT", "-c"),
        ("llm-key", LLM, "TEXT", "--key"),
        ("ollama-thinking", OLLAMA, "--hidethinking", "x"),
        ("ollama-plain-output", OLLAMA, "payload", "auto"),
        ("gemini-trust", GEMINI, "--skip-trust", "x"),
        ("gemini-extensions", GEMINI, "none", "all"),
        ("gemini-unattended", GEMINI, "TEXT", "--yolo"),
        ("gemini-history", GEMINI, "A_ENV=GEMINI_CLI_HOME", "A_ENV="),
    ] {
        case(rule, &recipe.replace(from, to), recipe);
    }
    cases
}
