//! Who may do what: keys and their projects, sign-ins, and the sites from which a browser may call.

mod credentials;
mod denied;
mod gate;
pub mod in_flight;
mod keys;
mod sign_ins;
mod sites;

use std::sync::Arc;

use axum::http::{HeaderMap, header};

pub use crate::config::keys::Right;
pub use credentials::{COOKIE, OWN_PROJECT_HEADER, PROJECT_HEADER};
use credentials::{Credential, Way};
pub use denied::Denied;
pub use gate::{Caller, Gate};
pub use sign_ins::SIGN_IN_LIFETIME;

/// The gate as one project's routes see it.
pub struct Access {
    pub project: &'static str,
    pub gate: Arc<Gate>,
}

impl Access {
    /// Checks that a request with these headers has `right` in this project. Credentials that a
    /// browser sends by itself, a cookie or a Basic password, grant only reading.
    pub fn check(&self, headers: &HeaderMap, right: Right) -> Result<Caller, Denied> {
        let counts = |it: &Credential| it.way == Way::Bearer || right == Right::Read;
        self.admit(Credential::of(headers).filter(counts), headers, right)
    }

    /// For the pages' own forms, where the cookie of a key that may write does so. A browser names
    /// the origin of every form that it posts, and [`Gate::sites`] lets no other than ours through.
    pub fn check_form(&self, headers: &HeaderMap) -> Result<Caller, Denied> {
        let counts = |it: &Credential| match it.way {
            Way::Bearer => true,
            Way::Cookie => headers.contains_key(header::ORIGIN),
            Way::Basic => false,
        };
        self.admit(
            Credential::of(headers).filter(counts),
            headers,
            Right::Write,
        )
    }

    /// For Langfuse's paths, where its SDKs send their secret key as a Basic password. No browser
    /// adds one there by itself, since nothing on those paths or above them asks for one.
    pub fn check_secret_key(&self, headers: &HeaderMap) -> Result<Caller, Denied> {
        let credential = Credential::of(headers).filter(|it| it.way != Way::Cookie);
        self.admit(credential, headers, Right::Ingest)
    }

    fn admit(
        &self,
        credential: Option<Credential>,
        headers: &HeaderMap,
        right: Right,
    ) -> Result<Caller, Denied> {
        let caller = self.gate.identify(credential.as_ref(), headers)?;
        // A request is routed by the same rule, but the keys may have changed since.
        if *caller.project != *self.project {
            return Err(Denied::Project);
        }
        match &caller.key {
            Some(key) if !key.rights.contains(&right) => Err(Denied::WrongToken(right)),
            _ => Ok(caller),
        }
    }
}
