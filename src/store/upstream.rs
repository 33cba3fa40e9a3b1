//! What a project has asked of the upstream.

use super::value::params;
use super::{Result, Tx};
use crate::model::{ProjectId, UpstreamUse};
use crate::runner::Reason;

impl Tx {
    pub async fn count_upstream(&mut self, id: &ProjectId, more: UpstreamUse) -> Result<()> {
        let sql = "UPDATE projects SET upstream_calls = upstream_calls + $2, \
                   upstream_tokens = upstream_tokens + $3 WHERE id = $1";
        let params = params![id, more.calls, more.tokens];
        self.run(sql, params).await.map(drop)
    }

    pub async fn count_dry_call(&mut self, id: &ProjectId, tokens: u64) -> Result<()> {
        let sql = "UPDATE projects SET dry_calls = dry_calls + 1, dry_tokens = dry_tokens + $2 \
                   WHERE id = $1";
        self.run(sql, params![id, tokens]).await.map(drop)
    }

    pub async fn reset_upstream(&mut self, id: &ProjectId) -> Result<()> {
        let sql = "UPDATE projects SET upstream_calls = 0, upstream_tokens = 0 WHERE id = $1";
        self.run(sql, params![id]).await?;
        self.forget_dry_run(id).await
    }

    /// The calls that it counted stay held back, and count again when an app asks again.
    pub async fn forget_dry_run(&mut self, id: &ProjectId) -> Result<()> {
        let sql = "UPDATE projects SET dry_calls = 0, dry_tokens = 0 WHERE id = $1";
        self.run(sql, params![id]).await?;
        let sql = "UPDATE pending SET failure_reason = NULL \
                   WHERE status = 'pending' AND project = $1 AND failure_reason = $2";
        let params = params![id, Reason::UpstreamDryRun.code()];
        self.run(sql, params).await.map(drop)
    }
}
