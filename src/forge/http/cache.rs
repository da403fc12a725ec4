//! The answers last seen, kept so that asking again can cost no quota.

use std::collections::VecDeque;

use reqwest::Url;

use super::Reply;

const MAX_ENTRIES: usize = 64;
const MAX_BYTES: usize = 4 << 20;

/// Answers that came with an ETag, the least recently used first.
#[derive(Default)]
pub struct Cache {
    entries: VecDeque<(Url, Reply)>,
}

impl Cache {
    pub fn get(&mut self, url: &Url) -> Option<Reply> {
        let index = self.entries.iter().position(|(known, _)| known == url)?;
        let entry = self.entries.remove(index)?;
        let reply = entry.1.clone();
        self.entries.push_back(entry);
        Some(reply)
    }

    pub fn put(&mut self, url: Url, reply: &Reply) {
        self.entries.retain(|(known, _)| *known != url);
        // A garbled answer that was kept would come back with every 304.
        let sound = || reply.json::<serde::de::IgnoredAny>().is_ok();
        if reply.header("etag").is_some() && reply.body.len() <= MAX_BYTES && sound() {
            self.entries.push_back((url, reply.clone()));
        }
        while self.entries.len() > MAX_ENTRIES || self.bytes() > MAX_BYTES {
            self.entries.pop_front();
        }
    }

    fn bytes(&self) -> usize {
        self.entries.iter().map(|(_, reply)| reply.body.len()).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(n: usize) -> Url {
        Url::parse(&format!("https://forge.test/{n}")).unwrap()
    }

    fn tagged(body: &str) -> Reply {
        Reply::sample(200, &[("etag", "x")], body)
    }

    #[test]
    fn what_is_in_use_outlasts_what_is_not() {
        let mut cache = Cache::default();
        for n in 0..=MAX_ENTRIES {
            cache.put(url(n), &tagged("{}"));
            assert!(cache.get(&url(0)).is_some());
        }
        assert!(cache.get(&url(1)).is_none());
    }

    #[test]
    fn size_is_bounded_and_garbage_is_not_kept() {
        let mut cache = Cache::default();
        let large = format!("\"{}\"", "x".repeat(MAX_BYTES / 2));
        cache.put(url(1), &tagged(&large));
        cache.put(url(2), &tagged(&large));
        assert!(cache.get(&url(1)).is_none() && cache.get(&url(2)).is_some());
        cache.put(url(2), &tagged("{\"cut\": "));
        assert!(cache.get(&url(2)).is_none());
    }
}
