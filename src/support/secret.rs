//! Random text that nobody can guess.

use uuid::Uuid;

/// 48 hex digits, from the operating system's generator.
pub fn random() -> String {
    let [first, second] = [(); 2].map(|()| Uuid::new_v4().simple().to_string());
    format!("{first}{}", &second[..16])
}
