//! A request to the admin API whose sender is known.

use std::sync::{Arc, OnceLock};

use axum::extract::{FromRequest, FromRequestParts, Path, Request};

use super::app::App;
use super::body::{Arriving, Received};
use super::budget::Share;
use super::bundle_body::BundleBody;
use crate::model::{Actor, Origin};
use crate::policy::Action;
use crate::service::{Permit, Principal, Service};
use crate::wire::{Problem, Result, Unread};

/// Its body is still unread, so a permit can be asked for first.
pub struct Asked {
    pub app: Arc<App>,
    pub who: Principal,
    /// The path's `{id}`, if it has one.
    pub id: String,
    pub query: String,
    body: std::sync::Mutex<Arriving>,
    /// Of the memory for bodies, until the route is done.
    shares: OnceLock<Vec<Share>>,
}

impl FromRequest<Arc<App>> for Asked {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self> {
        let (mut head, body) = request.into_parts();
        let who = head
            .extensions
            .remove::<Principal>()
            .ok_or_else(Problem::internal)?;
        let id = Path::<String>::from_request_parts(&mut head, app)
            .await
            .map(|Path(id)| id)
            .unwrap_or_default();
        let (query, body) = (
            head.uri.query().unwrap_or_default().into(),
            Arriving::new(&head.headers, body).into(),
        );
        Ok(Self {
            app: app.clone(),
            who,
            id,
            query,
            body,
            shares: OnceLock::new(),
        })
    }
}

impl Asked {
    pub fn service(&self) -> &Service {
        &self.app.service
    }

    pub fn permit<A: Action>(&self) -> Result<Permit<'_, A>> {
        self.service().gate.permit(&self.who)
    }

    fn arriving(&self) -> Arriving {
        let body = self.body.lock();
        body.map(|mut body| std::mem::take(&mut *body))
            .unwrap_or_default()
    }

    pub async fn body(&self) -> Result<Received> {
        let gate = &self.service().gate;
        self.app.intake.read(gate, &self.who, self.arriving()).await
    }

    /// As in [`Self::body`], the sender's token is judged again at the end.
    pub async fn bundle(&self) -> Result<BundleBody> {
        let body = self.app.intake.read_bundle(self.arriving()).await?;
        self.service().gate.check_after_body(&self.who).await?;
        Ok(body)
    }

    /// The query string and the JSON body together.
    pub async fn request<T>(&self) -> Result<Unread<T>> {
        let received = self.body().await?;
        let fields = received.fields().await?;
        let _ = self.shares.set(received.shares);
        Ok(fields.with_query(&self.query).into())
    }

    /// The operator key is taken for a person's, and a token for an agent's.
    pub fn origin(&self) -> Origin {
        if self.who.actor() == Actor::Operator {
            Origin::Human
        } else {
            Origin::Agent
        }
    }
}
