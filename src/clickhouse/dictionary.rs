//! Whether SQL can read shared text, which takes a dictionary that can log in to its own server.

use super::client::ClickHouse;
use super::cluster;
use super::error::Error;
use super::schema::DICTIONARY;
use super::sql::sql;

impl ClickHouse {
    /// Why some server cannot read the dictionary, if one cannot.
    pub async fn dictionary_fault(&self) -> Result<Option<String>, Error> {
        let cluster = self.location().cluster.as_ref();
        if cluster.is_some_and(|it| it.replicated) {
            return Ok(Some("the cluster has replicas".into()));
        }
        self.ensure_schema().await?;
        let mut probe = sql!(
            "SELECT dictHas({name}, number) FROM numbers(1)",
            name = format!("{}.{DICTIONARY}", self.location().database()),
        );
        if let Some(cluster) = cluster {
            probe = cluster::on_every_server(cluster, probe);
        }
        match self.fetch::<u8>(self.select_for_insert(probe)).await {
            Ok(_) => Ok(None),
            Err(Error::Refused { message, .. }) => Ok(Some(message)),
            Err(error) => Err(error),
        }
    }
}
