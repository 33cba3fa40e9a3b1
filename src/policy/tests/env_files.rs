//! Reading env files, and what is refused in them.

use super::*;

/// The value of `X`, or else each finding's rule and line.
fn read(text: impl AsRef<[u8]>) -> Result<String, Vec<(String, usize)>> {
    let mut env = Environment::new([("HOME", "/home/tester")], std::env::temp_dir());
    env.load_env_bytes(text.as_ref());
    let report = evaluate_with(&env, &Options::default(), &[]).report;
    match report.findings() {
        [] => Ok(env.plain("X").unwrap_or_default()),
        findings => Err(findings
            .iter()
            .map(|finding| (finding.rule.clone(), finding.place.line.unwrap()))
            .collect()),
    }
}

#[test]
fn a_command_is_read_however_it_is_quoted() {
    let json = r#"["ok", "it's #1", "a\"b\n", "$HOME"]"#;
    let escaped = json
        .replace('\\', r"\\")
        .replace('"', r#"\""#)
        .replace('$', r"\$");
    for value in [
        json.to_owned(),
        format!("'{json}'"),
        format!("\"{json}\""),
        format!("\"{escaped}\""),
        format!("'{}'", json.replace('\'', r"'\''")),
        format!("'{}'", json.replace('\'', r#"'"'"'"#)),
    ] {
        for line in [
            format!("X={value}"),
            format!("  export\tX = {value}  # why\nY=1\n"),
        ] {
            assert_eq!(read(&line).as_deref(), Ok(json), "{line}");
        }
    }
}

#[test]
fn values_are_what_their_writer_meant() {
    for (text, value) in [
        ("X=a$b$1$", "a$b$1$"),
        ("X=\"a$bc\"", "a$bc"),
        ("X='${HOME}\\'", "${HOME}\\"),
        ("X=a#b #c", "a#b"),
        ("X=a\t# c", "a"),
        ("X=#a", "#a"),
        ("X= # nothing", ""),
        ("X=\nY=1", ""),
        ("X=''", ""),
        ("X=a=b==", "a=b=="),
        ("X=it's", "it's"),
        ("X=\"a\\nb\\`\"", "a\\nb`"),
        ("X='a\nY=b'", "a\nY=b"),
        ("X=[\n  \"a\",\n  \"b\"\n]\nY=1", "[\n  \"a\",\n  \"b\"\n]"),
        ("X=[1] and more", "[1] and more"),
        ("X=[::1]", "[::1]"),
        ("# X=1\n\n   \n\u{a0}X=\u{a0}é\u{a0}", "é"),
        ("export_X=1\nX=2", "2"),
    ] {
        assert_eq!(read(text).as_deref(), Ok(value), "{text}");
    }
}

#[test]
fn any_usual_encoding_and_line_end_is_read() {
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(unit).collect::<Vec<u8>>()
    };
    for text in [
        "Y=1\nX=é",
        "\u{feff}X=é\r\nY=1\r\n",
        "Y=1\rX='é'\r",
        "Y=1\n\u{feff}X=é",
    ] {
        for bytes in [
            text.into(),
            utf16(text, u16::to_le_bytes),
            utf16(text, u16::to_be_bytes),
        ] {
            assert_eq!(read(bytes).as_deref(), Ok("é"), "{text}");
        }
    }
    assert_eq!(read(b" # caf\xe9\nX=1").as_deref(), Ok("1"));
}

#[test]
fn every_faulty_line_is_named_with_its_cause() {
    let text = "A='one\r\ntwo'\r\nnonsense\r\nset B=1\r\n=1\r\nC-D=1\r\nE=‘x’\r\nF=${G}\r\nH=\"$(id)\"\r\nI=x$A/y\r\nJ=\"$HOME\"\r\n\
                K='a' b\r\nL='a'\\b\r\nA=2\r\nM=\"open";
    let expected = [
        ("assignment", &[3, 4, 5, 6][..]),
        ("quotes", &[12, 13, 15]),
        ("curly-quotes", &[7]),
        ("expansion", &[8, 9, 10, 11]),
        ("repeated-name", &[14]),
    ];
    let expected = expected.iter().flat_map(|(rule, lines)| {
        lines
            .iter()
            .map(move |line| (format!("env-file-{rule}"), *line))
    });
    assert_eq!(read(text), Err(expected.collect()));
    assert_eq!(
        read(b"Y=1\n\nX=caf\xe9"),
        Err(vec![("file-not-text".into(), 3)])
    );
    assert_eq!(read("Y=1\n# a\0b"), Err(vec![("file-not-text".into(), 2)]));
    assert_eq!(
        read(b"\xff\xfeX\0=\0a"),
        Err(vec![("file-not-text".into(), 1)])
    );
}

#[test]
fn a_flag_wins_over_the_environment_and_that_over_a_file() {
    let mut env = Environment::new(
        [("A", "process"), ("B", " "), ("C", "process")],
        PathBuf::new(),
    );
    env.load_env_bytes(b"A=first\nB=first\nD=first");
    env.set("C", "flag");
    env.load_env_bytes(b"C=second\nD=second");
    assert_eq!(
        ["A", "B", "C", "D"].map(|name| env.plain(name).unwrap()),
        ["process", "first", "flag", "second"]
    );
}

#[test]
fn a_finding_about_a_value_names_the_line_that_set_it() {
    let machine = Machine::new();
    let report = machine
        .evaluate("A_COMMAND=; !env-file # settings\nSEMULA_ANSWERER_COMMAND=[“ok”]")
        .report;
    let finding = &report.findings()[0];
    assert_eq!(
        (finding.rule.as_str(), finding.place.line),
        ("command-curly-quotes", Some(2))
    );
    assert_eq!(finding.place.file.as_deref(), machine.path("env").to_str());

    let (mut env, options) = machine.setup("");
    env.load_env_file("absent".as_ref());
    let report = evaluate(&env, &options).report;
    let finding = &report.findings()[0];
    assert_eq!(
        (finding.rule.as_str(), finding.severity),
        ("file-unreadable", Severity::Error)
    );
    assert_eq!(finding.place, Place::setting("--env-file"));
}
