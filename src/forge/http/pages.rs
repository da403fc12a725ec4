//! Lists that come a page at a time.

use std::collections::HashSet;
use std::hash::Hash;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Api, Call, Reply};
use crate::forge::{ForgeError, Result};

const MAX_PAGES: usize = 100;

/// How a forge is asked for its largest page.
#[derive(Clone, Copy, Debug)]
pub struct Paging {
    pub parameter: &'static str,
    pub size: usize,
}

/// A list, or the answer that refused it.
pub struct Listing<T> {
    pub items: Vec<T>,
    /// The length that the forge gave, for a list of several pages.
    total: Option<usize>,
    refusal: Option<Reply>,
}

impl<T> Listing<T> {
    /// The refusal, if the endpoint is missing or closed to us. There are then no items.
    pub fn unavailable(&self) -> Option<&Reply> {
        self.refusal.as_ref()
    }

    /// The items of a list that has to be available.
    pub fn required(self) -> Result<Vec<T>> {
        self.refusal.map_or(Ok(self.items), |reply| Err(reply.refusal()))
    }

    /// The items of a list that a server need not have, but must not keep from us.
    pub fn if_offered(mut self) -> Result<Vec<T>> {
        self.refusal.take_if(|reply| reply.is_missing());
        self.required()
    }

    /// Whether an item slipped between two pages because the list changed while we read it.
    pub fn shifted<'a, K: Eq + Hash>(&'a self, key: impl Fn(&'a T) -> K) -> bool {
        let distinct = || self.items.iter().map(key).collect::<HashSet<_>>().len();
        self.total.is_some_and(|total| distinct() < total)
    }
}

impl Api {
    /// Every page of a list, which is the whole body or else its `field`.
    pub async fn list<T: DeserializeOwned>(
        &self,
        call: Call,
        field: Option<&'static str>,
    ) -> Result<Listing<T>> {
        self.list_until(call, field, |_| false).await
    }

    /// Like `list`, but stops after the first page with an item that is `enough`.
    pub async fn list_until<T: DeserializeOwned>(
        &self,
        call: Call,
        field: Option<&'static str>,
        enough: impl Fn(&T) -> bool,
    ) -> Result<Listing<T>> {
        let mut listing = Listing { items: Vec::new(), total: None, refusal: None };
        let mut previous: Option<Reply> = None;
        for number in 1..=MAX_PAGES {
            // Page numbers, since a `Link` can name a host that is not the one we know.
            let page = call.clone().query(self.paging.parameter, self.paging.size);
            let reply = self.send(page.query("page", number)).await?;
            match previous {
                // Taking a passing 404 for a server without such checks would hide the red ones.
                _ if reply.is_missing()
                    && field.is_some_and(|it| self.offered.borrow().contains(it)) =>
                {
                    return Err(ForgeError::transient(reply.summary()));
                }
                None if reply.is_unavailable() => {
                    return Ok(Listing { refusal: Some(reply), ..listing });
                }
                // This endpoint ignores the page number.
                Some(previous) if previous.body == reply.body => return Ok(listing),
                _ => {}
            }

            let (items, total) = read_page::<T>(&reply, field)?;
            self.offered.borrow_mut().extend(field);
            let (length, satisfied) = (items.len(), items.iter().any(&enough));
            listing.items.extend(items);
            listing.total = total.filter(|_| number > 1);
            let more = length >= self.paging.size
                || total.is_some_and(|total| listing.items.len() < total)
                || reply.header("link").is_some_and(|links| links.contains("rel=\"next\""));
            if length == 0 || satisfied || !more {
                return Ok(listing);
            }
            previous = Some(reply);
        }
        let cause = format!("{call} has more than {MAX_PAGES} pages");
        Err(ForgeError::refused(cause, "merge this pull request by hand, then run again"))
    }
}

/// A page's items, and the whole list's length if the forge gives it.
fn read_page<T: DeserializeOwned>(
    reply: &Reply,
    field: Option<&str>,
) -> Result<(Vec<T>, Option<usize>)> {
    let mut body: Value = reply.json()?;
    // The header first: Gitea's `total_count` can cover one page only.
    let in_header = reply.header("x-total-count").and_then(|total| total.parse().ok());
    let total = in_header.or_else(|| body["total_count"].as_u64()?.try_into().ok());
    let list = match field {
        Some(field) => body.get_mut(field).ok_or_else(|| reply.unreadable(&"it holds no list"))?,
        None => &mut body,
    };
    // Gitea writes an empty list as null.
    let items: Option<Vec<T>> =
        serde_json::from_value(list.take()).map_err(|error| reply.unreadable(&error))?;
    Ok((items.unwrap_or_default(), total))
}
