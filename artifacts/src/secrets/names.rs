//! Which names and values look like credentials.

/// Variables through which a launcher hands its ranks a key for the job.
const LAUNCHER_KEYS: [&str; 4] = ["_precondition_transports", "PMI_SHARED_SECRET", "PMIX_CREDENTIAL", "PMIX_JOB_KEY"];

/// Words that mark a credential wherever they stand in a name, also at the end of a longer word.
const TELLING_WORDS: [&str; 12] = [
    "TOKEN",
    "SECRET",
    "SECRETS",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIAL",
    "CREDENTIALS",
    "APIKEY",
    "JWT",
    "AUTHORIZATION",
    "WEBHOOK",
];
/// Words that also end harmless names, such as `SORT_KEY` and `LLVM_PASS`.
const DOUBTFUL_WORDS: [&str; 9] = ["KEY", "PASS", "PWD", "PAT", "AUTH", "CREDS", "COOKIE", "PSW", "DSN"];
/// Words that leave no doubt about a `KEY` after them.
const KINDS_OF_KEY: [&str; 9] =
    ["API", "ACCESS", "PRIVATE", "SSH", "DEPLOY", "SIGNING", "ENCRYPTION", "ACCOUNT", "LICENSE"];
/// Last words that show the variable to be about a credential without holding one.
const ABOUT_WORDS: [&str; 16] = [
    "FILE", "PATH", "DIR", "SOCK", "HELPER", "TYPE", "MODE", "LEN", "LENGTH", "LIMIT", "COUNT", "SIZE", "BUDGET",
    "TIMEOUT", "ENABLED", "NAME",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Likelihood {
    /// The value decides.
    Doubtful,
    Telling,
}

pub(super) fn is_launcher_key(name: &str) -> bool {
    LAUNCHER_KEYS.iter().any(|key| name.ends_with(key))
}

pub(super) fn likelihood(name: &str) -> Option<Likelihood> {
    if is_launcher_key(name) {
        return Some(Likelihood::Telling);
    }
    let upper = name.to_ascii_uppercase();
    let words: Vec<&str> = upper.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()).collect();
    let (last, earlier) = words.split_last()?;
    if ABOUT_WORDS.contains(last) {
        None
    } else if words.iter().any(|word| TELLING_WORDS.iter().any(|telling| word.ends_with(telling)))
        || words.windows(2).any(|pair| pair[1] == "KEY" && KINDS_OF_KEY.contains(&pair[0]))
        || ["DOCKER_AUTH_CONFIG", "SSHPASS"].contains(&upper.as_str())
        || upper.ends_with("CONNECTION_STRING")
    {
        Some(Likelihood::Telling)
    } else {
        (!earlier.is_empty() && DOUBTFUL_WORDS.contains(last)).then_some(Likelihood::Doubtful)
    }
}

/// Whether a variable or an option of this name is taken to hold a credential.
pub fn is_credential_name(name: &str) -> bool {
    likelihood(name).is_some()
}

/// Whether a test gets this variable of the shell only if its suite names it. A launcher's own key
/// is passed on, since the ranks of a job cannot reach each other without it, and masked afterwards.
pub fn is_withheld(name: &str) -> bool {
    is_credential_name(name) && !is_launcher_key(name)
}

/// Whether `value` is an empty, masked or stand-in value, or a switch.
pub(super) fn is_placeholder(value: &[u8]) -> bool {
    const WORDS: [&[u8]; 9] =
        [b"true", b"false", b"none", b"null", b"unset", b"enabled", b"disabled", b"default", b"redacted"];
    value.len() < 4
        || value.iter().all(|byte| b"xX*0-".contains(byte))
        || matches!(value, [b'$' | b'<' | b'{' | b'[' | b'%', .., b'}' | b'>' | b']' | b')' | b'%'])
        || WORDS.iter().any(|word| value.eq_ignore_ascii_case(word))
}

/// Whether `value` will not turn up by chance, as a word, a number or a path does, and so can be
/// masked wherever it stands.
pub(super) fn is_distinctive(value: &[u8], likelihood: Likelihood) -> bool {
    let count = |is: fn(&u8) -> bool| value.iter().filter(|byte| is(byte)).count();
    let (letters, digits, capitals) =
        (count(u8::is_ascii_alphabetic), count(u8::is_ascii_digit), count(u8::is_ascii_uppercase));
    let is_path = matches!(value, [b'/', ..] | [b'~' | b'.', b'/', ..]) && capitals * 5 < value.len();
    let is_number = std::str::from_utf8(value).is_ok_and(|text| text.parse::<f64>().is_ok());
    if is_placeholder(value) || is_path || is_number {
        return false;
    }
    let has_symbol = value.iter().any(|byte| b"!@#$%^&*+?".contains(byte));
    match likelihood {
        Likelihood::Telling => value.len() >= 12 || value.len() >= 8 && letters > 0 && (digits > 0 || has_symbol),
        Likelihood::Doubtful => value.len() >= 10 && letters > 0 && (digits > 0 || has_symbol) || value.len() >= 24,
    }
}

/// Whether `value` is words joined by underscores, as the name of a kernel or a test is.
pub(super) fn is_identifier(value: &[u8]) -> bool {
    let parts = || value.split(|byte| *byte == b'_');
    let is_word = |part: &&[u8]| part.len() >= 3 && part.iter().all(u8::is_ascii_lowercase);
    parts().flatten().all(u8::is_ascii_alphanumeric) && parts().filter(is_word).count() >= 2
}
