//! What a CLI asked the model, whatever the dialect.

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    pub body: Value,
}

impl Request {
    pub fn model(&self) -> &str {
        let from_path = || self.path.rsplit('/').next()?.split(':').next();
        self.body["model"].as_str().or_else(from_path).unwrap_or_default()
    }

    /// All that the user's side has said in this conversation, without the output of tools.
    pub fn prompts(&self) -> String {
        let from_user = self.history().iter().filter(|message| message["role"] == "user");
        let contents = from_user.map(|message| message.get("parts").unwrap_or(&message["content"]));
        let texts = contents.flat_map(|content| {
            content
                .as_str()
                .into_iter()
                .chain(items(content).iter().filter_map(|part| part["text"].as_str()))
        });
        texts.collect::<Vec<_>>().join("\n")
    }

    /// Whether the text is anywhere in the conversation, the output of tools included.
    pub fn mentions(&self, text: &str) -> bool {
        self.history().iter().any(|message| message.to_string().contains(text))
    }

    /// The names of the tools on offer. Codex declares some among its messages.
    pub fn tools(&self) -> Vec<&str> {
        let declarations = std::iter::once(&self.body).chain(self.history());
        declarations.flat_map(|declaration| tool_names(&declaration["tools"])).collect()
    }

    pub(super) fn wants_stream(&self) -> bool {
        self.body["stream"] == true || self.path.ends_with(":streamGenerateContent")
    }

    fn history(&self) -> &[Value] {
        ["messages", "input", "contents"]
            .iter()
            .find_map(|key| self.body.get(key))
            .map_or(&[], items)
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn tool_names(node: &Value) -> Vec<&str> {
    let nested = ["tools", "functionDeclarations", "function"].iter().find_map(|key| node.get(key));
    match (node, nested) {
        (Value::Array(nodes), _) => nodes.iter().flat_map(tool_names).collect(),
        (_, Some(nested)) => tool_names(nested),
        _ => node["name"].as_str().into_iter().collect(),
    }
}
