//! Recording through the upstream, against a mock provider.

mod budgets;
mod faults;
mod recording;
mod run;
mod switch;

use serde_json::Value;

use crate::support::{Client, Provider, Server, Setup};

const BUDGET: &str = "/api/v1/projects/default/upstream";

fn recording_through(provider: &Provider) -> Server {
    Setup::new().upstream(provider).start_recording_through()
}

/// The calls and the tokens that the project has used.
fn used(server: &Client) -> (u64, u64) {
    let budget = server.get(BUDGET).expect(200);
    let count = |name: &str| budget[name].as_u64().unwrap();
    (count("calls"), count("tokens"))
}

fn entries(server: &Client) -> Value {
    let listed = server.get("/api/v1/projects/default/entries").expect(200);
    listed["entries"].clone()
}
