//! Who the gate takes a caller for, and what it then allows.

use serde_json::{Value, json};

use super::{OPERATOR_KEY, RUN_KEY, Server, asking, now, ok, refusal, wait};
use crate::call::Time;
use crate::model::{Actor, ProjectId};
use crate::policy::{Role, action};
use crate::service::Principal;
use crate::wire::replies::NewToken;
use crate::wire::{Code, Result};

const BAD_KEY: Option<Code> = Some(Code::INVALID_API_KEY);

impl Server {
    async fn token(&self, fields: Value) -> Result<NewToken> {
        self.service
            .tokens
            .create(self.permit(), asking(fields))
            .await
    }

    async fn identify(&self, key: &str) -> Result<Principal> {
        self.service
            .gate
            .identify([Some(key.as_bytes()), None], false)
            .await
    }

    async fn actor(&self, keys: [Option<&str>; 2], is_for_v1: bool) -> Option<Actor> {
        let who = self
            .service
            .gate
            .identify(keys.map(|key| key.map(str::as_bytes)), is_for_v1)
            .await;
        who.ok().map(|who| who.actor())
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn only_v1_of_a_keyless_loopback_server_is_open() {
    let server = Server::start(&[]).await;
    assert_eq!(server.actor([None, None], true).await, Some(Actor::Open));
    assert_eq!(
        server.actor([Some("sk-of-a-provider"), None], true).await,
        Some(Actor::Open)
    );
    assert_eq!(
        server.actor([Some("smla_live_unknown"), None], true).await,
        None
    );
    assert_eq!(server.actor([None, None], false).await, None);
    assert!(server.service.gate.is_open());

    let keyed = Server::start(&[("SEMULA_API_KEY", OPERATOR_KEY)]).await;
    assert_eq!(keyed.actor([None, None], true).await, None);
    assert_eq!(
        keyed
            .actor([Some("sk-of-a-provider"), Some(OPERATOR_KEY)], true)
            .await,
        Some(Actor::Operator)
    );
    assert!(!keyed.service.gate.is_open());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_expires_at_its_time_also_for_a_request_under_way() {
    let server = Server::start(&[]).await;
    let expiring =
        |after| json!({"name": "ci", "scope": "replay", "expires_at": Time(now().0 + after)});
    assert_eq!(
        refusal(server.token(expiring(0)).await),
        Some(Code::INVALID_REQUEST)
    );
    let key = ok(server.token(expiring(1000)).await).token;
    let gate = &server.service.gate;

    wait(999);
    let who = ok(server.identify(&key).await);
    ok(gate.check_after_body(&who).await);
    ok(gate.check_after_wait(&who).await);
    wait(1);
    assert_eq!(refusal(server.identify(&key).await), BAD_KEY);
    assert_eq!(refusal(gate.check_after_body(&who).await), BAD_KEY);
    assert_eq!(refusal(gate.check_after_wait(&who).await), BAD_KEY);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revoked_token_is_refused_though_it_was_cached() {
    let server = Server::start(&[]).await;
    let NewToken { record, token } =
        ok(server.token(json!({"name": "ci", "scope": "admin"})).await);
    let who = ok(server.identify(&token).await);
    assert_eq!(
        (who.actor(), who.role()),
        (Actor::Token(record.id), Role::Admin)
    );
    ok(server
        .service
        .tokens
        .revoke(server.permit(), &record.id.to_string())
        .await);
    assert_eq!(
        refusal(server.service.gate.check_after_body(&who).await),
        BAD_KEY
    );
    assert_eq!(refusal(server.identify(&token).await), BAD_KEY);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_token_has_the_operators_role() {
    let server = Server::start(&[]).await;
    assert_eq!(
        refusal(
            server
                .token(json!({"name": "ci", "scope": "operator"}))
                .await
        ),
        Some(Code::INVALID_REQUEST)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_key_of_a_run_reaches_its_own_project_and_no_other() {
    let server = Server::start_for_run("own", None).await;
    let (gate, who) = (&server.service.gate, ok(server.identify(RUN_KEY).await));
    assert_eq!(
        (who.actor(), who.home(), server.operator.home()),
        (Actor::Run, "own", "default")
    );
    assert_eq!(
        refusal(server.identify("smla_live_of-another-run").await),
        BAD_KEY
    );

    let (own, other) = (ProjectId::parse("own"), ProjectId::parse("other"));
    let permit = ok(gate.permit::<action::ReadEntries>(&who));
    assert_eq!(permit.project("own").ok(), own);
    assert_eq!(
        (ok(permit.scope(None)), ok(permit.scope(own.clone()))),
        (own.clone(), own)
    );
    assert_eq!(
        refusal(permit.project("other")),
        Some(Code::PROJECT_NOT_FOUND)
    );
    assert_eq!(
        refusal(permit.scope(other.clone())),
        Some(Code::PROJECT_NOT_FOUND)
    );
    assert_eq!(
        ok(server.permit::<action::ReadEntries>().scope(other.clone())),
        other
    );
    assert_eq!(
        refusal(gate.permit::<action::ReadMetrics>(&who)),
        Some(Code::INSUFFICIENT_SCOPE)
    );
    assert_eq!(
        refusal(gate.permit::<action::DeleteEntry>(&who)),
        Some(Code::INSUFFICIENT_SCOPE)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_site_that_raises_a_role_does_not_stop_the_worker() {
    let site = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&site, "roles = { answer_pending = 'admin' }").unwrap();
    let server = Server::start(&[("SEMULA_POLICY", site.path().to_str().unwrap())]).await;
    let key = ok(server
        .token(json!({"name": "agent", "scope": "record"}))
        .await)
    .token;
    let (gate, agent) = (&server.service.gate, ok(server.identify(&key).await));
    assert!(gate.permit::<action::AnswerPending>(&agent).is_err());
    assert!(
        gate.permit::<action::AnswerPending>(&server.answerer)
            .is_ok()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_that_cannot_be_looked_up_is_an_outage_and_not_a_bad_key() {
    let server = Server::start(&[]).await;
    server.service.close().await;
    let keys = [Some(&b"smla_live_unknown"[..]), Some(b"sk-of-a-provider")];
    let who = server.service.gate.identify(keys, false).await;
    assert_eq!(refusal(who), Some(Code::STORAGE_UNAVAILABLE));
}
