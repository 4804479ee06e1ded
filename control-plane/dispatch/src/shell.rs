//! A command as a line to paste into a shell.

use crate::{EnvValue, Invoke, Platform};

impl Invoke {
    /// For a POSIX shell or for PowerShell. It closes standard input, on which an agent would otherwise wait.
    pub fn command_line(&self, platform: Platform) -> Result<String, String> {
        match platform {
            Platform::Posix => Ok(self.posix()),
            Platform::Windows => self.powershell(),
        }
    }

    fn posix(&self) -> String {
        let (mut unset, mut set) = (Vec::new(), Vec::new());
        for (name, value) in &self.env {
            match value {
                EnvValue::Unset => unset.push(format!("-u {name}")),
                EnvValue::Set(text) => set.push(format!("{name}={}", posix_word(text))),
                EnvValue::Copy { from } => set.push(format!("{name}=\"${from}\"")),
            }
        }
        // `env` stops reading options at the first assignment.
        let mut words: Vec<String> = unset.into_iter().chain(set).collect();
        if !words.is_empty() {
            words.insert(0, "env".to_owned());
        }
        words.extend([&self.command].into_iter().chain(&self.args).map(|word| posix_word(word)));
        words.join(" ") + " </dev/null"
    }

    /// The block runs in a PowerShell of its own, so the variables do not outlast it.
    fn powershell(&self) -> Result<String, String> {
        let mut assignments: Vec<_> = self.env.iter().collect();
        assignments.sort_by_key(|(_, value)| !matches!(value, EnvValue::Copy { .. }));
        let assignments = assignments.into_iter().map(|(name, value)| match value {
            EnvValue::Unset => format!("$env:{name} = $null; "),
            EnvValue::Set(text) => format!("$env:{name} = {}; ", powershell_word(text)),
            EnvValue::Copy { from } => format!("$env:{name} = $env:{from}; "),
        });
        let lower = self.command.to_ascii_lowercase();
        let call = if lower.ends_with(".cmd") || lower.ends_with(".bat") {
            // In a variable, the line reaches cmd.exe without PowerShell's quoting on top.
            let line = powershell_word(&self.shim_line()?);
            format!("$env:TURNOUT_LINE = {line}; $null | cmd.exe /d /v:off /c %TURNOUT_LINE%")
        } else {
            let words = [&self.command].into_iter().chain(&self.args).map(|word| powershell_word(word));
            format!("$null | & {}", words.collect::<Vec<_>>().join(" "))
        };
        Ok(format!("pwsh -NoProfile -Command {{ {}{call}; exit $LASTEXITCODE }}", assignments.collect::<String>()))
    }

    /// cmd.exe reads a shim's arguments twice: on this line, and again where the shim passes them on.
    fn shim_line(&self) -> Result<String, String> {
        if self.args.iter().any(|arg| arg.contains(['\n', '\r'])) {
            return Err(format!("{} is a batch file, and cmd.exe cannot pass it a line break", self.command));
        }
        let args = self.args.iter().map(|arg| carets(&carets(&windows_argument(arg))));
        Ok([format!("\"{}\"", self.command)].into_iter().chain(args).collect::<Vec<_>>().join(" "))
    }
}

/// Control characters are spelt out, so that the line stays one line and no terminal acts on them.
fn posix_word(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./:,+@".contains(c);
    // A command substitution would drop line breaks from the end.
    let body = word.trim_end_matches('\n');
    if !word.is_empty() && word.chars().all(plain) {
        return word.to_owned();
    } else if !body.contains(char::is_control) {
        return format!("'{}'", word.replace('\'', r"'\''"));
    }
    let spell = |c: char| match c {
        '\n' => r"\n".to_owned(),
        c if c.is_control() || "\\'!".contains(c) => c.to_string().bytes().map(|b| format!(r"\0{b:03o}")).collect(),
        c => c.to_string(),
    };
    let ending = Some(&word[body.len()..]).filter(|it| !it.is_empty()).map(|it| format!("'{it}'"));
    format!("\"$(printf %b '{}')\"{}", body.chars().map(spell).collect::<String>(), ending.unwrap_or_default())
}

/// PowerShell takes typographic quotes for quotes too.
fn powershell_word(word: &str) -> String {
    let expanding = word.contains(char::is_control);
    let spell = |c: char| match c {
        '\'' | '\u{2018}'..='\u{201b}' if !expanding => format!("{c}{c}"),
        '"' | '`' | '$' | '\u{201c}'..='\u{201e}' if expanding => format!("`{c}"),
        c if c.is_control() => format!("`u{{{:x}}}", u32::from(c)),
        c => c.to_string(),
    };
    let quote = if expanding { '"' } else { '\'' };
    format!("{quote}{}{quote}", word.chars().map(spell).collect::<String>())
}

/// As the C runtime reads it back: backslashes count only before a quote.
fn windows_argument(word: &str) -> String {
    let pieces = word.split('"').map(|piece| [piece, &piece[piece.trim_end_matches('\\').len()..]].concat());
    format!("\"{}\"", pieces.collect::<Vec<_>>().join("\\\""))
}

fn carets(text: &str) -> String {
    text.chars().flat_map(|c| "()%!^\"<>&|".contains(c).then_some('^').into_iter().chain([c])).collect()
}
