//! The browsers that have signed in. Each has a random cookie, which is good until it is struck off here.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result};
use indexmap::IndexMap;
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::keys::Digest;
use crate::support::{clock, files, secret};

pub const SIGN_IN_LIFETIME: Duration = Duration::from_hours(30 * 24);
/// Beyond it, a key's oldest sign-in ends.
const MAX_PER_KEY: usize = 1000;
const FILE_NAME: &str = "sign-ins.json";

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SignIn {
    cookie_sha256: Digest,
    token_sha256: Digest,
    ends_micros: u64,
}

pub struct SignIns {
    path: PathBuf,
    /// The oldest first.
    by_cookie: RwLock<IndexMap<Digest, SignIn>>,
    /// Lookups do not wait for the disk.
    saving: Mutex<()>,
}

impl SignIns {
    pub fn open(data_dir: &Path) -> Result<Self> {
        let path = data_dir.join(FILE_NAME);
        let read = || match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            other => anyhow::Ok(serde_json::from_slice::<Vec<SignIn>>(&other?)?),
        };
        let cannot = || {
            format!(
                "cannot read {}: delete it to sign everyone out",
                path.display()
            )
        };
        let all = read().with_context(cannot)?.into_iter();
        Ok(Self {
            by_cookie: RwLock::new(all.map(|it| (it.cookie_sha256, it)).collect()),
            saving: Mutex::default(),
            path,
        })
    }

    /// The digest of the token with which that cookie was had.
    pub fn token_of(&self, cookie_sha256: &Digest) -> Option<Digest> {
        let found = self.by_cookie.read().get(cookie_sha256).cloned()?;
        (clock::now_micros() < found.ends_micros).then_some(found.token_sha256)
    }

    /// Gives the cookie.
    pub fn begin(&self, token_sha256: Digest) -> io::Result<String> {
        let (cookie, now) = (secret::random(), clock::now_micros());
        let new = SignIn {
            cookie_sha256: Sha256::digest(&cookie).into(),
            token_sha256,
            ends_micros: now + SIGN_IN_LIFETIME.as_micros() as u64,
        };
        let mut all = self.by_cookie.write();
        let is_of_key = |it: &&SignIn| it.token_sha256 == token_sha256;
        let is_full = all.values().filter(is_of_key).count() >= MAX_PER_KEY;
        let oldest = all.values().find(is_of_key).map(|it| it.cookie_sha256);
        all.retain(|cookie, it| now < it.ends_micros && !(is_full && Some(*cookie) == oldest));
        all.insert(new.cookie_sha256, new);
        drop(all);
        self.save().map(|()| cookie)
    }

    pub fn end(&self, cookie: &[u8]) -> io::Result<()> {
        let ended: Digest = Sha256::digest(cookie).into();
        self.keep(|it| it.cookie_sha256 != ended)
    }

    /// So that a sign-in does not come back with its key.
    pub fn keep_those_of(&self, is_key: impl Fn(&Digest) -> bool) -> io::Result<()> {
        self.keep(|it| is_key(&it.token_sha256))
    }

    fn keep(&self, stays: impl Fn(&SignIn) -> bool) -> io::Result<()> {
        if self.by_cookie.read().values().all(&stays) {
            return Ok(());
        }
        self.by_cookie.write().retain(|_, it| stays(it));
        self.save()
    }

    fn save(&self) -> io::Result<()> {
        tokio::task::block_in_place(|| {
            let _turn = self.saving.lock();
            let all = Vec::from_iter(self.by_cookie.read().values().cloned());
            files::write_atomically(&self.path, &serde_json::to_vec(&all)?)
        })
    }
}
