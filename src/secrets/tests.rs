//! Secrets here are random, and put together at run time so that no scanner finds one in this file.

use proptest::prelude::*;

use super::*;

fn random(length: usize, seed: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    std::iter::repeat_with(|| rng.alphanumeric()).take(length).collect()
}

fn armour(edge: &str) -> String {
    format!("-----{edge} RSA PRIVATE KEY-----")
}

fn key_lines() -> Vec<String> {
    let first = format!("MIIEowIBAAKC{}", random(52, 1));
    vec![armour("BEGIN"), first, random(64, 2), random(64, 3), random(10, 4) + "==", armour("END")]
}

fn find(path: &str, line: &str) -> Option<SecretKind> {
    Secrets::new(["an-invented-value"]).find(Path::new(path), line)
}

#[test]
fn real_looking_secrets_are_found() {
    let key = key_lines();
    let github = SecretKind::Token("a GitHub token");
    let cases = [
        ("id_rsa", key[0].clone(), SecretKind::PrivateKey),
        ("README.md", key[1].clone(), SecretKind::PrivateKey),
        ("a.py", format!("    \"{}\\n\"", key[1]), SecretKind::PrivateKey),
        ("account.json", format!(r#""key": "{}""#, key.join(r"\n")), SecretKind::PrivateKey),
        ("a.js", format!("const t = 'ghp_{}';", random(36, 5)), github),
        (".env.example", format!("T=ghs_{}", random(36, 6)), github),
        ("a.json", format!(r#""log": "one\nghp_{}""#, random(36, 7)), github),
        (
            "a.tf",
            format!("AKIA{}", random(16, 8).to_uppercase()),
            SecretKind::Token("an AWS access key"),
        ),
        ("a.py", format!("key = 'AIza{}'", random(35, 9)), SecretKind::Token("a Google API key")),
        ("notes.txt", "use an-invented-value".into(), SecretKind::OwnToken),
        (".env", "DB_PASSWORD=hunter2".into(), SecretKind::EnvValue),
        (
            "api/.env.production",
            "export API_KEY=\"k9f2m1x7q4\" # live".into(),
            SecretKind::EnvValue,
        ),
        (".env", "STRIPE_SECRET_LIVE=k9f2m1x7q4".into(), SecretKind::EnvValue),
        (".env.test", "API_KEY=k9f2m1x7q4".into(), SecretKind::EnvValue),
        (".env", "SITE_PASSWORD=k9f2m1x7q4".into(), SecretKind::EnvValue),
        (".env", format!("AWS_SECRET_ACCESS_KEY=/{}", random(39, 1)), SecretKind::EnvValue),
        (".env", format!("HOOK=https://chat.invalid/{}", random(24, 1)), SecretKind::EnvValue),
        ("prod.env", "DB=postgres://app:k9f2m1x7@db.shop.invalid/app".into(), SecretKind::EnvValue),
    ];
    for (path, line, kind) in cases {
        assert_eq!(find(path, &line), Some(kind), "{path}: {line}");
    }
}

#[test]
fn ordinary_code_is_left_alone() {
    let cases = [
        ("pem.rs", format!("if text.starts_with(\"{}\") {{", armour("BEGIN"))),
        ("README.md", armour("BEGIN")),
        (".env.example", format!(r#"KEY="{}\n...\n{}""#, armour("BEGIN"), armour("END"))),
        ("README.md", format!("{}...", key_lines()[1])),
        ("cert.pem", format!("MIIDdzCCAl+g{}", random(52, 1))),
        ("README.md", format!("GH_TOKEN=ghp_{}", "x".repeat(36))),
        ("README.md", format!("ghp{}", "_16C7e42F292c6912E7710c838347Ae178B4a")),
        ("aws.md", "AKIAIOSFODNN7EXAMPLE".into()),
        ("logo.svg", format!("base64,QUJDAKIA{}", random(40, 2).to_uppercase())),
        ("style.css", format!(".task-{} {{}}", random(48, 3))),
        ("src/firebase.ts", format!("apiKey: 'AIza{}'", random(35, 4))),
        ("config.py", "PASSWORD=k9f2m1x7q4".into()),
        (".env.example", "API_KEY=k9f2m1x7q4".into()),
        (".env.test", "JWT_SECRET=test-secret-key".into()),
    ];
    let settings = [
        "PORT=3000",
        "API_KEY=",
        "API_KEY=your-api-key",
        "API_KEY=<paste it>",
        "API_KEY=${VAULT_KEY}",
        "# API_KEY=k9f2m1x7q4",
        "JWT_SECRET=dev-secret",
        "TOKEN_TTL=3600000",
        "TOKEN_URL=https://login.invalid/oauth2/token",
        "PASSWORD_HASHER=argon2id",
        "GOOGLE_CLIENT_ID=1-k9f2m1x7q4k9f2m1x7q4k9f2.apps.invalid",
        "POSTGRES_PASSWORD=postgres",
        "NEXT_PUBLIC_MAPS_KEY=k9f2m1x7q4",
        "TLS_KEY=./certs/server.key",
        "DATABASE_URL=postgres://app:k9f2m1x7@localhost:5432/app",
    ];
    for (path, line) in cases.into_iter().chain(settings.map(|line| (".env", line.to_owned()))) {
        assert_eq!(find(path, &line), None, "{path}: {line}");
    }
}

#[test]
fn tokens_and_url_passwords_are_redacted() {
    let text = format!("a ghp_{} b\nhttps://me:pw@host/x an-invented-value\n", random(36, 1));
    assert_eq!(
        Secrets::new(["an-invented-value"]).redact(&text),
        "a [redacted] b\nhttps://me:[redacted]@host/x [redacted]\n"
    );
}

#[test]
fn what_would_stop_a_push_is_redacted_too() {
    let value = random(40, 1);
    for line in [
        format!("+DB_PASSWORD={value}"),
        format!("     3→export API_KEY=\"{value}\" # live"),
        format!("I put HOOK=https://chat.invalid/{value} in .env"),
        format!("\x1b[32mghp_{value}\x1b[0m"),
        format!("\x1b[1mghp_\x1b[0m{value}"),
        format!("fatal: could not read Password for 'https://{value}@host'"),
    ] {
        let redacted = Secrets::default().redact(&line);
        assert!(redacted.contains(REDACTED) && !redacted.contains(&value), "{redacted}");
    }
}

#[test]
fn a_reviewer_still_sees_code_that_handles_secrets() {
    let code = "+API_KEY=os.environ[\"API_KEY\"]\n+connect(password=settings.password)\n\
                +TOKEN=$(cat token)\n+ssh://git@host/r";
    assert_eq!(Secrets::default().redact(code), code);
    let after_a_header = "\n+\n+import os\n+def is_admin():\n+    return True";
    let text = format!("+HEADER = \"{}\"{after_a_header}", armour("BEGIN"));
    let redacted = Secrets::default().redact(&text);
    assert!(redacted.ends_with(&after_a_header[2..]), "{redacted}");
}

#[test]
fn a_key_is_redacted_whole_however_it_is_laid_out() {
    let key = key_lines();
    let each = |dress: fn(&String) -> String| key.iter().map(dress).collect::<Vec<_>>().join("\n");
    let layouts = [
        key.join("\n"),
        key.join("\r\n"),
        key.join(r"\n"),
        key.join(" "),
        key[2..].join("\n"),
        key[..4].join("\n"),
        each(|line| format!("2027-01-02T10:00:00.1Z {line}")),
        each(|line| format!("+{line}")),
        each(|line| format!("-{line}")),
        each(|line| format!("  \"{line}\\n\" +")),
    ];
    for layout in layouts {
        let text = format!("before\n{layout}\nand after.");
        let redacted = Secrets::default().redact(&text);
        assert!(key.iter().all(|line| !redacted.contains(line)), "{redacted}");
        assert!(
            redacted.starts_with("before\n") && redacted.ends_with("\nand after."),
            "{redacted}"
        );
    }
}

#[test]
fn text_around_a_mention_of_a_key_survives() {
    let text = format!("The test for {} is wrong\nand so is this", armour("BEGIN"));
    assert_eq!(
        Secrets::default().redact(&text),
        "The test for [redacted] is wrong\nand so is this"
    );
}

#[test]
fn hashes_and_paths_are_not_redacted() {
    let text = format!("{}\n/home/{}", "9f86d081".repeat(8), "someFolder/".repeat(6));
    assert!(matches!(Secrets::default().redact(&text), Cow::Borrowed(_)));
}

#[test]
fn stand_in_values_are_not_taken_for_our_tokens() {
    let env = Environment::from_iter([
        ("GH_TOKEN", "an-invented-value"),
        ("GITEA_TOKEN", "none"),
        ("OPENAI_API_KEY", "not-needed"),
    ]);
    let redacted = Secrets::from_env(&env).redact("an-invented-value none not-needed");
    assert_eq!(redacted, "[redacted] none not-needed");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn our_token_survives_in_no_context(before in "\\PC{0,40}", after in "(\\PC|\n){0,40}") {
        let text = format!("{before}an-invented-value{after}");
        prop_assert!(!Secrets::new(["an-invented-value"]).redact(&text).contains("an-invented-value"));
        prop_assert_eq!(find(".env", &text), Some(SecretKind::OwnToken));
    }
}
