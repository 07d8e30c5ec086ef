//! A few connections, made when needed. One is used again only if its last work ended well.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{error::Error as _, io, iter};

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::AbortHandle;
use tokio_postgres::types::{FromSql, ToSql, Type};
use tokio_postgres::{Client, Error, Row};

use super::address::Address;
use crate::store::StoreError;

const CONNECTIONS: usize = 8;

/// Each statement must see what committed while the one before waited for a lock, whatever the
/// server's default. A writer that stalls gives up its lock before those waiting give up on it.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";
const SETTINGS: &str = "
    SET LOCAL lock_timeout = '60s';
    SET LOCAL idle_in_transaction_session_timeout = '45s';
    SELECT set_config('synchronous_commit', 'on', true)
    WHERE current_setting('synchronous_commit') = 'off'";

/// With their types given, a statement is one round trip and leaves nothing in the session.
pub(super) type Values<'a> = [(&'a (dyn ToSql + Sync), Type)];

pub(super) struct Pool {
    address: Address,
    idle: Mutex<Vec<Connection>>,
    free: Semaphore,
}

/// Dropping it closes the socket, on which the server rolls back what was not committed.
pub(super) struct Connection {
    pub client: Client,
    pub task: AbortHandle,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// A connection in use. Unless it is given back, it is closed.
pub(super) struct Lease<'a> {
    pool: &'a Pool,
    connection: Connection,
    _permit: SemaphorePermit<'a>,
}

impl Pool {
    pub fn new(address: Address) -> Self {
        Self { address, idle: Mutex::default(), free: Semaphore::new(CONNECTIONS) }
    }

    /// Runs a statement that only reads.
    pub async fn query(&self, sql: &str, values: &Values<'_>) -> Result<Vec<Row>, StoreError> {
        let (lease, rows) = self.start(sql, values).await?;
        lease.give_back();
        Ok(rows)
    }

    pub async fn begin(&self) -> Result<Lease<'_>, StoreError> {
        let (lease, _) = self.start(BEGIN, &[]).await?;
        lease.script(SETTINGS).await?;
        Ok(lease)
    }

    /// An idle connection may have been lost unnoticed, so `sql` must be safe to send again.
    async fn start(
        &self,
        sql: &str,
        values: &Values<'_>,
    ) -> Result<(Lease<'_>, Vec<Row>), StoreError> {
        let permit =
            self.free.acquire().await.map_err(|error| StoreError::Storage(error.into()))?;
        let lease = |connection| Lease { pool: self, connection, _permit: permit };
        let idle = self.idle().pop();
        if let Some(connection) = idle {
            match connection.client.query_typed(sql, values).await.map_err(fault) {
                Ok(rows) => return Ok((lease(connection), rows)),
                // The others have most likely gone the same way.
                Err(StoreError::Unavailable(_)) => self.idle().clear(),
                Err(error) => return Err(error),
            }
        }
        let lease = lease(self.address.connect().await?);
        let rows = lease.query(sql, values).await?;
        Ok((lease, rows))
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Lease<'_> {
    pub async fn query(&self, sql: &str, values: &Values<'_>) -> Result<Vec<Row>, StoreError> {
        self.connection.client.query_typed(sql, values).await.map_err(fault)
    }

    pub async fn script(&self, sql: &str) -> Result<(), StoreError> {
        self.connection.client.batch_execute(sql).await.map_err(fault)
    }

    pub async fn commit(self) -> Result<(), StoreError> {
        self.script("COMMIT").await?;
        self.give_back();
        Ok(())
    }

    fn give_back(self) {
        self.pool.idle().push(self.connection);
    }
}

pub(super) fn column<'a, T: FromSql<'a>>(row: &'a Row, at: usize) -> Result<T, StoreError> {
    row.try_get(at).map_err(fault)
}

/// The server's `DETAIL` is left out, since it can quote a message.
pub(super) fn fault(error: Error) -> StoreError {
    if let Some(refusal) = error.as_db_error() {
        let (code, text) = (refusal.code().code(), format!("Postgres says: {}", refusal.message()));
        // Lost connection, rollback, lack of resources, shutdown; lock and idle timeouts.
        let passing = ["08", "40", "53", "57", "55P03", "25P03"];
        return match code {
            "53100" => StoreError::Full,
            _ if passing.iter().any(|class| code.starts_with(class)) => {
                StoreError::Unavailable(text.into())
            }
            _ => StoreError::Storage(text.into()),
        };
    }
    let causes = iter::successors(error.source(), |cause| (*cause).source());
    let text = causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"));
    let io = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    if error.is_closed() || io.is_some() && !is_tls(&error) {
        StoreError::Unavailable(text.into())
    } else {
        StoreError::Storage(text.into())
    }
}

/// Whether TLS itself failed, as on a bad certificate.
pub(super) fn is_tls(error: &Error) -> bool {
    let io = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    io.and_then(io::Error::get_ref).is_some_and(|cause| cause.is::<rustls::Error>())
}
