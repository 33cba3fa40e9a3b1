//! Bounding the tables that would otherwise only grow.

use super::value::params;
use super::{Result, Tx};

impl Tx {
    pub async fn prune(&mut self) -> Result<()> {
        let answered = "DELETE FROM pending WHERE status = 'answered' AND id < (SELECT id \
                        FROM pending WHERE status = 'answered' \
                        ORDER BY id DESC LIMIT 1 OFFSET 9999)";
        self.run(answered, params![]).await?;
        self.run(
            "DELETE FROM changes WHERE seq < (SELECT MAX(seq) FROM changes) - 10000",
            params![],
        )
        .await?;
        let now = self.now();
        self.run("DELETE FROM holds WHERE expires_at < $1", params![now])
            .await
            .map(drop)
    }
}
