//! Which agent plays each role.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::budget::Purse;
use super::preflight::AGENT;
use super::{Problem, ProposedAgent, World};
use crate::agent::{Agent, Unavailable};
use crate::process::Supervisor;
use crate::project::DevMethod;
use crate::secrets::Secrets;
use crate::settings::{AgentSettings, Role};

pub struct Crew {
    /// In the order of [`Role::ALL`].
    members: Vec<(AgentSettings, Rc<dyn Agent>)>,
    /// Standing text for every agent.
    pub facts: Vec<String>,
    pub dev_method: DevMethod,
    pub purse: Purse,
}

/// Why there is no crew.
pub struct Missing {
    pub subject: &'static str,
    pub problem: Problem,
}

impl Crew {
    /// Finds an agent for every role. Starts nothing.
    pub fn gather(
        world: &World,
        supervisor: &Supervisor,
        secrets: &Secrets,
    ) -> Result<Self, Missing> {
        let installed_for = world.project.installed_for();
        let hire = |role| {
            let mut settings = world.settings.agent_for(role);
            // From the user's checkout, wherever we were started, so that no story can change it.
            if let Some(program) =
                settings.command.first_mut().filter(|program| program.contains('/'))
            {
                *program = world.project.root.join(&program).to_string_lossy().into_owned();
            }
            let agent =
                world.parts.agent(&settings, &installed_for, &world.env, supervisor, secrets)?;
            Ok((settings, agent))
        };
        let members: Result<Vec<_>, Unavailable> = Role::ALL.into_iter().map(hire).collect();
        let members = members.map_err(|gone| Missing { subject: AGENT, problem: gone.into() })?;

        let (project, workflow) = (&world.project, &world.settings.workflow);
        let unusable = |error| Missing {
            subject: "settings",
            problem: Problem::new(error, "correct the setting"),
        };
        let facts = project.facts(&workflow.persistent_facts).map_err(unusable)?;
        let dev_method =
            project.dev_method(workflow.dev_method, members[Role::Dev as usize].1.kind());
        let dev_method = dev_method.map_err(unusable)?;
        Ok(Self { members, facts, dev_method, purse: Purse::default() })
    }

    pub fn agent(&self, role: Role) -> &dyn Agent {
        &*self.members[role as usize].1
    }

    /// Whether one role can continue another's conversation.
    pub fn same_program(&self, one: Role, other: Role) -> bool {
        let program = |role| (self.agent(role).kind(), &self.members[role as usize].0.command);
        program(one) == program(other)
    }

    /// One role for each distinct program and model.
    pub fn distinct(&self) -> impl Iterator<Item = Role> {
        let model = |role| &self.members[role as usize].0.model;
        let is_same = move |one, other| self.same_program(one, other) && model(one) == model(other);
        Role::ALL.into_iter().filter(move |&role| {
            Role::ALL.into_iter().find(|&first| is_same(first, role)) == Some(role)
        })
    }

    /// Such as `claude` or `codex (gpt-5)`.
    pub fn describe(&self, role: Role) -> String {
        let kind = self.agent(role).kind();
        match self.members[role as usize].0.model.as_str() {
            "" => kind.to_string(),
            model => format!("{kind} ({model})"),
        }
    }

    pub fn proposed(&self) -> BTreeMap<Role, ProposedAgent> {
        let propose = |(settings, agent): &(AgentSettings, Rc<dyn Agent>)| ProposedAgent {
            kind: agent.kind(),
            model: settings.model.clone(),
            command: settings.command.clone(),
        };
        Role::ALL.into_iter().zip(self.members.iter().map(propose)).collect()
    }
}
