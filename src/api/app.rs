//! What every route works with.

use std::sync::Arc;

use super::body::Intake;
use crate::service::Service;

pub struct App {
    pub service: Arc<Service>,
    pub intake: Intake,
}
