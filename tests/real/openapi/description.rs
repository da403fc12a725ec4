//! Checks requests and replies against GitHub's OpenAPI description.
//!
//! It is stricter than the description about fields that it does not know, since a misspelt name
//! is the mistake to catch. Replies may leave out required fields, as the stand-in sends few.

use serde_json::Value;
use testkit::github::Request;

pub struct Description(Value);

impl Description {
    pub fn load(name: &str) -> Self {
        let text = std::fs::read(testkit::real::openapi().join(name)).unwrap();
        Self(serde_json::from_slice(&text).unwrap())
    }

    /// Everything about an exchange that the description does not allow.
    pub fn objections(&self, request: &Request) -> Vec<String> {
        let Some(template) = &request.template else { return Vec::new() };
        let operation = &self.0["paths"][template][request.method.to_lowercase()];
        let mut found = self.to_request(operation, request);
        let response = self.resolve(&operation["responses"][request.status.to_string()]);
        // It lists 304 and the errors for some operations only.
        if response.is_null() && request.status < 304 {
            found.push(format!("no status {}", request.status));
        }
        if let Some(schema) = json_content(response).get("schema") {
            found.extend(self.to_value(schema, &request.reply, "reply", false));
        }
        found
            .into_iter()
            .map(|objection| format!("{} {template}: {objection}", request.method))
            .collect()
    }

    /// The description's own example of a successful reply to a GET below a repository.
    pub fn example(&self, path: &str) -> Value {
        let operation = &self.0["paths"][format!("/repos/{{owner}}/{{repo}}{path}")]["get"];
        let examples =
            json_content(&operation["responses"]["200"])["examples"].as_object().unwrap();
        self.resolve(examples.values().next().unwrap())["value"].clone()
    }

    fn to_request(&self, operation: &Value, request: &Request) -> Vec<String> {
        if operation.is_null() {
            return vec!["no such operation".into()];
        }
        let mut found = Vec::new();
        for (name, text) in &request.query {
            let mut parameters =
                items(&operation["parameters"]).map(|parameter| self.resolve(parameter));
            let value = text.parse::<u64>().map_or(text.as_str().into(), Value::from);
            match parameters
                .find(|parameter| parameter["name"] == **name && parameter["in"] == "query")
            {
                Some(parameter) => {
                    found.extend(self.to_value(&parameter["schema"], &value, name, true));
                }
                None => found.push(format!("no parameter {name}")),
            }
        }
        match json_content(&operation["requestBody"]).get("schema") {
            Some(schema) => found.extend(self.to_value(schema, &request.body, "body", true)),
            None if request.body.is_null() => {}
            None => found.push("it takes no body".into()),
        }
        found
    }

    fn to_value(&self, schema: &Value, value: &Value, at: &str, complete: bool) -> Vec<String> {
        let schema = self.resolve(schema);
        if value.is_null() && schema["nullable"] == true {
            return Vec::new();
        }
        let choices = schema.get("oneOf").or(schema.get("anyOf"));
        if let Some(choices) = choices.filter(|_| schema.get("properties").is_none()) {
            let outcomes = items(choices).map(|choice| self.to_value(choice, value, at, complete));
            return outcomes.min_by_key(Vec::len).unwrap();
        }
        if schema.get("allOf").is_some() {
            let parts = items(&schema["allOf"]).map(|part| &self.resolve(part)["properties"]);
            let properties: Value =
                parts.flat_map(|part| part.as_object().cloned().unwrap_or_default()).collect();
            let whole = serde_json::json!({ "type": "object", "properties": properties });
            return self.to_value(&whole, value, at, complete);
        }

        let unlisted = schema["enum"].as_array().is_some_and(|listed| !listed.contains(value));
        if unlisted || schema["type"].as_str().is_some_and(|kind| kind != kind_of(value)) {
            return vec![format!("{at} cannot be {value}")];
        }
        let mut found = Vec::new();
        for item in items(value) {
            found.extend(self.to_value(&schema["items"], item, &format!("{at}[]"), complete));
        }
        for (name, field) in value.as_object().into_iter().flatten() {
            match schema["properties"].get(name) {
                Some(property) => {
                    found.extend(self.to_value(property, field, &format!("{at}.{name}"), complete));
                }
                None => found.push(format!("{at} has no field {name}")),
            }
        }
        let required = items(&schema["required"]).filter_map(Value::as_str);
        let lacking = required.filter(|name| complete && value.get(name).is_none());
        found.extend(lacking.map(|name| format!("{at} needs {name}")));
        found
    }

    fn resolve<'a>(&'a self, node: &'a Value) -> &'a Value {
        match node["$ref"].as_str() {
            Some(reference) => self.resolve(self.0.pointer(&reference[1..]).unwrap()),
            None => node,
        }
    }
}

fn json_content(message: &Value) -> &Value {
    &message["content"]["application/json"]
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
