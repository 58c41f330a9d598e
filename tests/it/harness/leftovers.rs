//! Frees a test's databases on the shared engine when the test's thread ends. Every table reserves
//! a megabyte there, so all the tests' together would use up its memory.

use std::cell::RefCell;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use url::Url;

thread_local!(static DATABASES: RefCell<Vec<Leftover>> = const { RefCell::new(Vec::new()) });

struct Leftover(Url);

pub fn detach_afterwards(database: Url) -> Url {
    DATABASES.with_borrow_mut(|all| all.push(Leftover(database.clone())));
    database
}

impl Leftover {
    /// By hand, since the test's runtime is gone by now.
    fn detach(&self) -> std::io::Result<()> {
        let url = &self.0;
        let (user, password) = (url.username(), url.password().unwrap_or_default());
        let query = format!("DETACH DATABASE IF EXISTS {} SYNC", &url.path()[1..]);
        let mut stream = TcpStream::connect(&*url.socket_addrs(|| None)?)?;
        stream.set_read_timeout(Some(Duration::from_secs(10)))?;
        let request = format!(
            "POST /?user={user}&password={password} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{query}",
            query.len()
        );
        stream.write_all(request.as_bytes())?;
        stream.read_to_end(&mut Vec::new()).map(drop)
    }
}

impl Drop for Leftover {
    fn drop(&mut self) {
        // The test is over, and a database that stays costs only memory.
        self.detach().ok();
    }
}
