//! The operator's name for the answerer. It is written into every recording, so it must hold no
//! secret.

use super::credentials;
use super::names::LABEL;
use super::settings::Reader;
use crate::secret::redact::holds_credential;
use crate::secret::tripwire::Tripwire;

pub const LONGEST_LABEL: usize = 200;

/// It is compared with the secrets that have been read so far.
pub fn read(reader: &mut Reader) -> Option<String> {
    let secrets = credentials::among(reader.tripwire.iter(), &reader.policy.tripwire);
    let secrets = Tripwire::new(secrets);
    reader.parsed(LABEL, |text| {
        let is_short_line =
            text.chars().count() <= LONGEST_LABEL && !text.contains(char::is_control);
        let is_private = || text.contains("://") || secrets.is_in(text) || holds_credential(text);
        (is_short_line && !is_private()).then(|| text.to_owned())
    })
}
