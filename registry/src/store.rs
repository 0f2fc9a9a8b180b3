//! The model as JSON, which users commit as `registry/api.json`.
//!
//! A file that a release wrote must open in every later one. A new field needs a serde default.
//! Any other change needs a new `FORMAT`, and a tested migration in `from_json`.

use crate::{Api, Error};
use serde::Deserialize;

pub(crate) const FORMAT: u32 = 1;

impl Api {
    /// The model of the release that this crate is pinned to, as [`Api::to_json`] wrote it.
    pub const PINNED_JSON: &str = include_str!(concat!(env!("OUT_DIR"), "/api.json"));

    /// The model as indented JSON. Equal models give equal text.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("the model has only string keys") + "\n"
    }

    /// Reads and checks a stored model. `file` names it in errors.
    pub fn from_json(file: &str, json: &str) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }

        let json = json.trim_start_matches('\u{feff}');
        let newer = |format: u32| {
            Error::new(
                file,
                None,
                format!("this is format {format}, and this generator reads format {FORMAT}: update clforge"),
            )
        };
        let api = serde_json::from_str::<Self>(json).map_err(|error| match serde_json::from_str(json) {
            Ok(Header { format }) if format != FORMAT => newer(format),
            _ => Error::new(file, Some(error.line()), error),
        })?;
        if api.format != FORMAT {
            return Err(newer(api.format));
        }
        api.validate().map_err(|(item, cause)| Error::new(file, None, format!("{item}: {cause}")))?;
        Ok(api)
    }
}
