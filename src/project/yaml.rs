//! Collects the YAML library's events into a tree that remembers where each value is written.
//!
//! Every scalar stays text, so that `4.10` is not `4.1`, and repeated keys are all kept.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use serde_saphyr::granit_parser::{Event, Options, Parser, ScalarStyle};

use super::edit;

const MAX_NODES: usize = 1_000_000;
/// How much anchors and aliases may copy, in nodes plus bytes of text.
const MAX_COPIED: usize = 250_000;

#[derive(Debug, thiserror::Error)]
pub enum YamlError {
    #[error("this is not valid YAML: {cause}; correct it")]
    Syntax { offset: usize, cause: String },
    #[error("it holds too many YAML values, or aliases that expand too far; write it out plainly")]
    TooBig,
}

impl YamlError {
    pub fn line(&self, text: &str) -> Option<usize> {
        match self {
            Self::Syntax { offset, .. } => Some(crate::input::line_of(text, *offset)),
            Self::TooBig => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Node<'a> {
    pub value: Value<'a>,
    pub span: Range<usize>,
    /// Anchored, so that a change here would show elsewhere too.
    pub shared: bool,
}

#[derive(Clone, Debug)]
pub enum Value<'a> {
    Null,
    Text(Cow<'a, str>),
    List(Vec<Node<'a>>),
    /// Keys and values, alternating.
    Map(Vec<Node<'a>>),
}

impl<'a> Node<'a> {
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text.trim()).filter(|text| !text.is_empty()),
            _ => None,
        }
    }

    pub fn items(&self) -> &[Self] {
        if let Value::List(items) = &self.value { items } else { &[] }
    }

    pub fn entries(&self) -> impl Iterator<Item = (&Self, &Self)> {
        let nodes: &[Self] = if let Value::Map(nodes) = &self.value { nodes } else { &[] };
        nodes.as_chunks().0.iter().map(|[key, value]| (key, value))
    }

    /// The values under a key, whatever its case and whether it has dashes or underscores.
    pub fn all<'n>(&'n self, name: &'n str) -> impl Iterator<Item = &'n Self> {
        let named = move |key: &Self| key.text().is_some_and(|key| is_key(key, name));
        self.entries().filter(move |(key, _)| named(key)).map(|(_, value)| value)
    }

    /// The value under a key, or else the one that `<<` merges in.
    pub fn get<'n>(&'n self, name: &'n str) -> Option<&'n Self> {
        self.all(name).next().or_else(|| self.all("<<").next()?.get(name))
    }

    fn children(&mut self) -> Option<&mut Vec<Self>> {
        match &mut self.value {
            Value::List(nodes) | Value::Map(nodes) => Some(nodes),
            _ => None,
        }
    }

    fn weight(&self) -> usize {
        match &self.value {
            Value::Null => 1,
            Value::Text(text) => 1 + text.len(),
            Value::List(nodes) | Value::Map(nodes) => {
                1 + nodes.iter().map(Self::weight).sum::<usize>()
            }
        }
    }

    fn depth(&self) -> usize {
        match &self.value {
            Value::List(nodes) | Value::Map(nodes) => {
                1 + nodes.iter().map(Self::depth).max().unwrap_or(0)
            }
            _ => 0,
        }
    }

    fn share(&mut self) {
        self.shared = true;
        self.children().into_iter().flatten().for_each(Self::share);
    }
}

pub fn is_key(written: &str, name: &str) -> bool {
    let letters = |key| str::bytes(key).filter(|byte| !b"-_ ".contains(byte));
    letters(written).map(|byte| byte.to_ascii_lowercase()).eq(letters(name))
}

/// The documents in `text`, which starts at `offset` in its file.
pub fn parse(text: &str, offset: usize) -> Result<Vec<Node<'_>>, YamlError> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let mut tree = Tree::default();
    for (count, event) in Parser::new_from_str_with_options(text, options).enumerate() {
        let (event, span) = event.map_err(|error| YamlError::Syntax {
            offset: offset + error.marker().byte_offset().unwrap_or_default(),
            cause: error.info(),
        })?;
        if count > MAX_NODES {
            return Err(YamlError::TooBig);
        }
        let span = span.byte_range().unwrap_or_default();
        tree.take(event, offset + span.start..offset + span.end)?;
    }
    Ok(tree.documents)
}

#[derive(Default)]
struct Tree<'a> {
    documents: Vec<Node<'a>>,
    /// Unfinished collections, outermost first, each with its anchor.
    open: Vec<(Node<'a>, usize)>,
    anchors: HashMap<usize, Node<'a>>,
    copied: usize,
}

impl<'a> Tree<'a> {
    const NO_ANCHOR: usize = 0;
    const MAX_ANCHOR_DEPTH: usize = 64;

    fn take(&mut self, event: Event<'a>, span: Range<usize>) -> Result<(), YamlError> {
        let node = |value| Node { value, span, shared: false };
        match event {
            Event::Scalar { value, style, anchor_id, .. } => {
                let is_null = matches!(style, ScalarStyle::Plain { .. })
                    && matches!(&*value, "" | "~" | "null");
                self.finish(
                    node(if is_null { Value::Null } else { Value::Text(value) }),
                    anchor_id,
                )?;
            }
            Event::Alias { anchor_id, .. } => {
                let copy = self.anchors.get(&anchor_id).cloned().ok_or(YamlError::TooBig)?;
                self.charge(&copy)?;
                self.finish(node(copy.value), Self::NO_ANCHOR)?;
            }
            Event::SequenceStart { anchor_id, .. } => {
                self.open.push((node(Value::List(Vec::new())), anchor_id));
            }
            Event::MappingStart { anchor_id, .. } => {
                self.open.push((node(Value::Map(Vec::new())), anchor_id));
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                if let Some((collection, anchor)) = self.open.pop() {
                    self.finish(collection, anchor)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(&mut self, mut node: Node<'a>, anchor: usize) -> Result<(), YamlError> {
        if anchor != Self::NO_ANCHOR {
            self.charge(&node)?;
            node.share();
            self.anchors.insert(anchor, node.clone());
        }
        match self.open.last_mut() {
            Some((parent, _)) => {
                // A missing value is reported at the token after it, which may be on a later line.
                if !matches!(node.value, Value::Null) {
                    parent.span.end = node.span.end;
                }
                if let Some(siblings) = parent.children() {
                    siblings.push(node);
                }
            }
            None => self.documents.push(node),
        }
        Ok(())
    }

    fn charge(&mut self, copy: &Node<'a>) -> Result<(), YamlError> {
        self.copied += copy.weight();
        let too_big = self.copied > MAX_COPIED || copy.depth() > Self::MAX_ANCHOR_DEPTH;
        if too_big { Err(YamlError::TooBig) } else { Ok(()) }
    }
}

/// A top-level key with the lines below it.
pub struct Section<'a> {
    pub key: &'a str,
    pub text: &'a str,
    pub offset: usize,
}

impl Section<'_> {
    /// The value as text. An unquoted `{project-root}/docs` is no YAML, but BMAD's agents read it.
    pub fn path_or_text(&self) -> Option<String> {
        text_field(self.text, self.key).or_else(|| {
            let value = edit::bare_lines(self.text).next()?.split_once(':')?.1;
            let value = value.split(" #").next()?.trim();
            value.starts_with('{').then(|| value.into())
        })
    }
}

/// Cuts a file before each unindented `word:`, so that a fault in one part spares the others.
pub fn sections(text: &str) -> Vec<Section<'_>> {
    let mut starts: Vec<(usize, &str)> = edit::lines(text)
        .filter_map(|(offset, line)| Some((offset, top_level_key(line)?)))
        .collect();
    starts.push((text.len(), ""));
    let section = |&[(offset, key), (end, _)]: &[(usize, _); 2]| {
        Some(Section { key, text: text.get(offset..end)?, offset })
    };
    starts.array_windows().filter_map(section).collect()
}

fn top_level_key(line: &str) -> Option<&str> {
    let key = line.split_once(':')?.0.trim_end().trim_matches(['"', '\'']);
    let is_word = key.starts_with(char::is_alphabetic)
        && key.chars().all(|c| c.is_alphabetic() || "_- ".contains(c));
    is_word.then_some(key)
}

/// The value of one top-level key. Faults under other keys do not matter.
pub fn field<'a>(text: &'a str, name: &str) -> Result<Option<Node<'a>>, YamlError> {
    let documents = match parse(text, 0) {
        Err(YamlError::Syntax { .. }) => {
            match sections(text).iter().find(|section| is_key(section.key, name)) {
                Some(section) => parse(section.text, section.offset)?,
                None => Vec::new(),
            }
        }
        whole => whole?,
    };
    let mut entries = documents.iter().flat_map(Node::entries);
    let found = entries.find(|(key, _)| key.text().is_some_and(|key| is_key(key, name)));
    Ok(found.map(|(_, value)| value.clone()))
}

/// The text under one top-level key, if it can be read.
pub fn text_field(text: &str, name: &str) -> Option<String> {
    Some(field(text, name).ok()??.text()?.into())
}

/// Where to write in order to replace a scalar: inside its quotes, where it has any.
pub fn cell(source: &str, node: &Node<'_>) -> Option<Range<usize>> {
    let value = node.text().filter(|_| !node.shared)?;
    let written = source.get(node.span.clone())?;
    match written.find(value) {
        Some(at) if !written.starts_with('*') => {
            Some(node.span.start + at..node.span.start + at + value.len())
        }
        _ => Some(node.span.start..node.span.start + written.trim_end().len()),
    }
}
