//! The closed, typed set of things that a rule can ask about. docs/policy.md describes each.
//!
//! A fact is a list of observations, each a value and the place it came from. Values may be secret,
//! so they have no `Debug` or `Display` and only a predicate reads them. A finding gets the place
//! alone.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Flag,
    Number,
    Text,
}

macro_rules! facts {
    ($($kind:ident $fact:ident $name:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
        pub enum Fact {
            $(#[serde(rename = $name)] $fact),*
        }

        impl Fact {
            #[cfg(test)]
            pub const ALL: &[(Fact, &str)] = &[$((Fact::$fact, $name)),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Fact::$fact => $name),*
                }
            }

            pub fn kind(self) -> Kind {
                match self {
                    $(Fact::$fact => Kind::$kind),*
                }
            }
        }
    };
}

facts! {
    Flag FileUnreadable "file.unreadable"
    Flag FileTooLarge "file.too_large"
    Flag FileNotText "file.not_text"
    Flag FileOthersCanWrite "file.others_can_write"
    Flag FileOthersCanRead "file.others_can_read"

    Flag EnvFileNotAssignment "env_file.not_assignment"
    Flag EnvFileBadQuotes "env_file.bad_quotes"
    Flag EnvFileCurlyQuotes "env_file.curly_quotes"
    Flag EnvFileExpansion "env_file.expansion"
    Flag EnvFileRepeatedName "env_file.repeated_name"

    Flag PolicyOthersCanWrite "policy.others_can_write"
    Flag PolicyEmpty "policy.empty"
    Flag PolicyNotToml "policy.not_toml"
    Flag PolicyUnknownName "policy.unknown_name"
    Flag PolicyBadValue "policy.bad_value"
    Flag PolicyRepeatedRule "policy.repeated_rule"
    Flag PolicyRepeatedProfile "policy.repeated_profile"
    Flag PolicyFutileRule "policy.futile_rule"
    Flag PolicyLoosens "policy.loosens"

    Flag SettingNotUtf8 "settings.not_utf8"
    Flag SettingGivenTwice "settings.given_twice"
    Flag SettingFileEmpty "settings.file_empty"
    Number SettingBytes "settings.bytes"
    Text SettingsMalformed "settings.malformed"
    Flag SettingUnknownAnswerer "settings.unknown_answerer_name"
    Flag SettingNearMiss "settings.near_miss"
    Text SettingsIgnored "settings.ignored"
    Text SettingsEmpty "settings.empty"
    Text SettingsUnused "settings.unused"

    Flag ProcessRoot "process.root"

    Flag ServerHosted "server.hosted"
    Flag ServerLoopback "server.loopback"
    Flag ServerDataDirWritable "server.data_dir_writable"
    Flag DataDirShared "server.data_dir_shared"
    Flag ServerPortAllowed "server.port_allowed"
    Number ServerRecordTimeout "server.record_timeout_seconds"
    Number ServerQuotas "server.quotas"
    Flag ServerKeySet "server.api_key_set"
    Number ServerKeyLength "server.api_key_length"
    Text ServerKey "server.api_key"
    Text DatabaseScheme "database.scheme"
    Text DatabaseSslMode "database.sslmode"
    Flag DatabaseSupported "database.supported"
    Flag DatabaseFilesReadable "database.files_readable"
    Flag DatabaseRootUsed "database.root_used"
    Flag DatabaseProtectionLost "database.protection_lost"
    Flag DatabasePassedOver "database.passed_over"
    Text DatabaseVariables "database.variables"
    Flag StorageUsable "storage.usable"
    Flag StorageIsDatabase "storage.is_database"
    Flag StorageIsKey "storage.is_key"

    Flag AnswererExpected "answerer.expected"
    Number AnswererTargets "answerer.targets"
    Text AnswererKind "answerer.kind"
    Number AnswererTimeout "answerer.timeout_seconds"
    Number AnswererConcurrency "answerer.concurrency"
    Text AnswererHome "answerer.home"
    Text AnswererOutput "answerer.output"
    Text AnswererEnvNames "answerer.env_names"
    Flag AnswererEnvUnset "answerer.env_unset"
    Flag AnswererEnvLoops "answerer.env_points_here"
    Flag AnswererBearerSet "answerer.bearer_set"
    Text AnswererConfinement "answerer.confinement"
    Text AnswererRead "answerer.read"
    Number AnswererMemory "answerer.memory_bytes"
    Number AnswererFileBytes "answerer.file_bytes"

    Flag BubblewrapFound "confinement.bubblewrap_found"
    Flag BubblewrapRecent "confinement.bubblewrap_recent"
    Flag NamespacesAllowed "confinement.namespaces_allowed"
    Flag ConfinementNetwork "confinement.network"
    Flag ConfinementNested "confinement.nested"
    Flag ConfinementReadUsable "confinement.read_usable"
    Number ConfinementMounts "confinement.mounts"
    Text ConfinementShows "confinement.shows"
    Flag ConfinementUnseenPath "confinement.unseen_path"

    Flag CommandNotArray "command.not_array"
    Flag CommandShellLine "command.shell_line"
    Flag CommandCurlyQuotes "command.curly_quotes"
    Flag CommandExecutable "command.executable"
    Flag CommandLacksShebang "command.lacks_shebang"
    Flag CommandInterpreterFound "command.interpreter_found"
    Flag CommandShebangJoined "command.shebang_joined"
    Text CommandBinary "command.binary"
    Flag CommandScriptFound "command.script_found"
    Flag CommandOthersCanWrite "command.others_can_write"
    Flag CommandOwnedByRoot "command.owned_by_root"
    Flag CommandTempDirWritable "command.temp_dir_writable"
    Flag CommandRelativeFile "command.relative_file"
    Text CommandPaths "command.paths"
    Text CommandFiles "command.files"
    Flag CommandFilesOwnedByRoot "command.files_owned_by_root"
    Flag CommandFilesOthersCanWrite "command.files_others_can_write"
    Text CommandArgv "command.argv"
    Text CommandWords "command.words"
    Text CommandAbsentFiles "command.absent_files"
    Text CommandPrograms "command.programs"
    Text CommandVariables "command.variables"
    Text CommandVariablesOff "command.variables_off"
    Flag CommandAdapter "command.adapter"
    Flag CommandTextOnly "command.text_only"

    Flag AdapterCliFound "adapter.cli_found"
    Flag AdapterArgumentsKnown "adapter.arguments_known"

    Text WebhookScheme "webhook.scheme"
    Text WebhookHost "webhook.host"
    Text WebhookBearer "webhook.bearer"
    Flag WebhookLoopback "webhook.loopback"
    Flag WebhookLoops "webhook.points_here"
    Flag WebhookVerifiable "webhook.verifiable"
    Flag WebhookHasLogin "webhook.has_login"

    Flag UpstreamNamesEndpoint "upstream.names_endpoint"
}

impl Fact {
    /// The part of its name before the dot.
    pub fn family(self) -> &'static str {
        self.name().split('.').next().unwrap_or_default()
    }
}

#[derive(Clone)]
pub enum Value {
    Flag(bool),
    Number(f64),
    Text(String),
}

/// Where a value came from, never what it was.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Place {
    /// A variable's or flag's name.
    pub setting: Option<String>,
    /// Which item of a list, from 1.
    pub position: Option<usize>,
    /// An env or policy file that exists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// The nearest name of a setting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suggestion: Option<String>,
}

impl Place {
    pub fn setting(name: &str) -> Place {
        Place {
            setting: Some(name.to_owned()),
            ..Place::default()
        }
    }

    pub fn item(name: &str, index: usize) -> Place {
        Place {
            position: Some(index + 1),
            ..Place::setting(name)
        }
    }

    pub fn at_line(&self, line: Option<usize>) -> Place {
        Place {
            line,
            ..self.clone()
        }
    }
}

#[derive(Clone, Default)]
pub struct Facts {
    seen: BTreeMap<Fact, Vec<(Place, Value)>>,
    place_of_absent: Option<fn(Fact) -> Place>,
}

impl Facts {
    pub fn of(&self, fact: Fact) -> &[(Place, Value)] {
        self.seen.get(&fact).map_or(&[], Vec::as_slice)
    }

    /// What a finding names when it is about a fact that has no value.
    pub fn place_of_absent(&self, fact: Fact) -> Place {
        self.place_of_absent.map(|it| it(fact)).unwrap_or_default()
    }

    pub fn place_absences(&mut self, place_of_absent: fn(Fact) -> Place) {
        self.place_of_absent = Some(place_of_absent);
    }

    pub fn flag(&mut self, fact: Fact, place: &Place, value: bool) {
        self.observe(fact, place, Value::Flag(value));
    }

    /// A flag that is observed only when something is wrong.
    pub fn fault(&mut self, fact: Fact, place: &Place) {
        self.flag(fact, place, true);
    }

    pub fn number(&mut self, fact: Fact, place: &Place, value: f64) {
        self.observe(fact, place, Value::Number(value));
    }

    pub fn text(&mut self, fact: Fact, place: &Place, value: &str) {
        self.observe(fact, place, Value::Text(value.to_owned()));
    }

    /// A path as it is given and, if it exists, with its links resolved.
    pub fn path(&mut self, fact: Fact, place: &Place, path: &Path) {
        self.text(fact, place, &path.to_string_lossy());
        if let Ok(real) = path.canonicalize() {
            self.text(fact, place, &real.to_string_lossy());
        }
    }

    fn observe(&mut self, fact: Fact, place: &Place, value: Value) {
        self.seen
            .entry(fact)
            .or_default()
            .push((place.clone(), value));
    }
}
