use super::*;

#[test]
fn a_bare_environment_is_approved_without_an_answerer() {
    let directory = tempfile::tempdir().unwrap();
    let verdict = evaluate(&Environment::new([("A", "b")], directory.path().into()), &Options::default());
    assert_eq!(verdict.report.findings_text(false), "");
    assert!(verdict.approved.unwrap().answerer().is_none());
    assert!(Policy::built_in().rules().iter().all(Rule::is_sound));
}
