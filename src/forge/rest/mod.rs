//! The large part of the REST API that GitHub and Gitea have in common.
//!
//! Wire types ask only for the fields that we use, and default those that a server may omit.

pub mod merging;
pub mod pulls;
pub mod repository;
pub mod reviews;
pub mod statuses;

use serde::Deserialize;

#[derive(Debug, Deserialize)]
pub struct User {
    pub login: String,
}
