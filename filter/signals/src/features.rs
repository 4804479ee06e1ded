//! An ask as numbers. Any change here changes what weights mean, and needs a new format in `weights`.

use turnout_wire::Passage;

/// Words, their stems and their pairs are hashed into this many buckets.
pub const BUCKETS: usize = 1 << 15;
const MEASURES: usize = 13;
/// Each measure has a weight that all asks share, and one for each form.
pub const MEASURE_SLOTS: usize = MEASURES * 5;

const READ_BYTES: usize = 1024;
/// A pair is rarer than either of its words, and says less for sure.
const PAIR_VALUE: f32 = 0.6;
const STEM_LETTERS: u32 = 5;
const LONG_WORD_LETTERS: u32 = 9;
/// From here up, scripts put a word or a syllable in one character, and often no space between words.
const DENSE_SCRIPTS: char = '\u{2E80}';

#[derive(Clone, Debug, PartialEq)]
pub struct Features {
    /// Distinct buckets, each below [`BUCKETS`].
    words: Vec<u16>,
    pairs: Vec<u16>,
    /// It is a multiple-choice question.
    pub has_options: bool,
    /// Slots below [`MEASURE_SLOTS`], with their values.
    pub measures: Vec<(u16, f32)>,
}

/// Length means one thing in a list of options and another in code.
#[derive(Clone, Copy)]
enum Form {
    Prose = 1,
    Numbers,
    Code,
    Options,
}

impl Features {
    pub fn of(ask: Passage<'_>) -> Self {
        let text = ask.excerpt(READ_BYTES);
        let has_options = text.as_bytes().windows(4).any(opens_an_option);
        let mut reader = Reader::new(u32::from(has_options));
        text.chars().filter_map(plain).chain([' ']).for_each(|character| reader.read(character));

        let Reader { words, pairs, counts, .. } = reader;
        let form = match counts {
            _ if has_options => Form::Options,
            Counts { code: 4.., .. } => Form::Code,
            Counts { numbers: 2.., .. } => Form::Numbers,
            _ => Form::Prose,
        };
        let unread = (ask.escaped().len() as f32 / READ_BYTES as f32).max(1.0);
        let values = counts.measures(unread);
        let block = |block: usize| (block * MEASURES..).map(|slot| slot as u16).zip(values);
        Self { words, pairs, has_options, measures: block(0).chain(block(form as usize)).collect() }
    }

    /// The words and the pairs, with the value of each bucket. A bag has the same length however much it holds.
    pub fn bags(&self) -> [(&[u16], f32); 2] {
        [(&self.words, 1.0), (&self.pairs, PAIR_VALUE)]
            .map(|(bag, length)| (bag.as_slice(), length / (bag.len().max(1) as f32).sqrt()))
    }

    pub fn without_measures(self) -> Self {
        Self { measures: Vec::new(), ..self }
    }
}

/// An ask reads the same however a keyboard or an editor spelled its accents, quotes and spaces.
fn plain(character: char) -> Option<char> {
    const UNACCENTED: &[u8; 64] = b"aaaaaaaceeeeiiiidnooooo*ouuuuytsaaaaaaaceeeeiiiidnooooo/ouuuuyty";
    match character {
        '\0'..='\x7F' => Some(character),
        'À'..='ÿ' => UNACCENTED.get(character as usize - 'À' as usize).map(|letter| char::from(*letter)),
        '\u{300}'..='\u{36F}' => None,
        '\u{A0}' | '\u{202F}' => Some(' '),
        '‘' | '’' => Some('\''),
        '“' | '”' => Some('"'),
        _ => Some(character),
    }
}

/// Any option after the first will do, as the middle of a long question is not read.
fn opens_an_option(window: &[u8]) -> bool {
    matches!(window, [b'\n', b'B'..=b'D', b'.' | b')', b' '] | b"(B) ")
}

#[derive(Clone, Copy, Default)]
struct Counts {
    /// In Latin letters' worth.
    length: u32,
    words: u32,
    long_words: u32,
    numbers: u32,
    fractions: u32,
    sentences: u32,
    questions: u32,
    clauses: u32,
    lines: u32,
    math: u32,
    code: u32,
    foreign: u32,
}

impl Counts {
    /// The scales are priors: under one penalty for all weights, a wider measure can earn more influence.
    fn measures(self, unread: f32) -> [f32; MEASURES] {
        let log = |count: u32| (count as f32).ln_1p();
        let share = |part: u32, whole: u32| part as f32 / whole.max(1) as f32;
        [
            1.0,
            ((self.length as f32 * unread).ln_1p().min(9.0) - 5.0) * 0.5,
            (log(self.words) - 3.0) * 0.3,
            share(self.long_words, self.words),
            log(self.numbers) * 0.3,
            log(self.fractions) * 0.2,
            log(self.sentences) * 0.3,
            log(self.questions) * 0.2,
            log(self.clauses) * 0.2,
            log(self.lines) * 0.2,
            log(self.math) * 0.2,
            log(self.code) * 0.2,
            share(self.foreign, self.length) * 0.3,
        ]
    }
}

struct Reader {
    words: Vec<u16>,
    pairs: Vec<u16>,
    seen: [u64; BUCKETS / 64],
    counts: Counts,
    /// Keeps the vocabulary of exam questions apart from that of other asks.
    salt: u32,
    /// The word that is being read, as a hash, and its hash as far as the stem.
    word: u32,
    stem: u32,
    letters: u32,
    digits: u32,
    previous_word: u32,
    previous: char,
}

impl Reader {
    fn new(salt: u32) -> Self {
        Self {
            words: Vec::with_capacity(READ_BYTES / 2),
            pairs: Vec::with_capacity(READ_BYTES / 4),
            seen: [0; _],
            counts: Counts::default(),
            salt,
            word: 0,
            stem: 0,
            letters: 0,
            digits: 0,
            previous_word: 0,
            previous: ' ',
        }
    }

    fn read(&mut self, character: char) {
        self.counts.length += if character >= DENSE_SCRIPTS { 3 } else { 1 };
        self.counts.foreign += u32::from(!character.is_ascii());
        match character {
            'a'..='z' | 'A'..='Z' => self.letter(u32::from(character) | 0x20),
            '0'..='9' => {
                self.digits += 1;
                self.counts.fractions += u32::from(matches!(self.previous, '.' | '/'));
            }
            'А'..='Я' => self.letter(u32::from(character) + 0x20),
            '\u{100}'..'\u{2000}' => self.letter(character.into()),
            _ => {
                self.end_word();
                self.mark(character);
            }
        }
        self.previous = character;
    }

    fn letter(&mut self, lower_case: u32) {
        self.word = mix(self.word, lower_case);
        self.letters += 1;
        if self.letters == STEM_LETTERS {
            self.stem = self.word;
        }
    }

    fn end_word(&mut self) {
        match (self.letters, self.digits) {
            (0, 0) => return,
            (0, digits) => {
                self.counts.numbers += 1;
                self.token(mix(1, digits.min(5)));
            }
            (letters, _) => {
                self.counts.long_words += u32::from(letters >= LONG_WORD_LETTERS);
                if letters >= STEM_LETTERS {
                    self.note(mix(self.stem, 2));
                }
                self.token(self.word);
            }
        }
        (self.word, self.letters, self.digits) = (0, 0, 0);
    }

    fn mark(&mut self, character: char) {
        let counts = &mut self.counts;
        match character {
            ' ' | '\t' | '\r' | '\n' => {
                counts.lines += u32::from(character == '\n');
                counts.sentences += u32::from(matches!(self.previous, '.' | '!' | '?'));
                return;
            }
            '。' | '！' => counts.sentences += 1,
            '?' | '？' => counts.questions += 1,
            ',' | '，' | '、' => counts.clauses += 1,
            '%' => counts.fractions += 1,
            '+' | '*' | '^' | '<' | '>' | '\u{2200}'..='\u{22FF}' => counts.math += 1,
            '{' | '}' | '[' | ']' | '(' | ';' | '=' | '_' | '`' => counts.code += 1,
            '\u{3040}'..='\u{FAFF}' => return self.token(mix(3, character.into())),
            _ => {}
        }
        self.note(mix(4, character.into()));
    }

    fn token(&mut self, hash: u32) {
        self.counts.words += 1;
        self.note(hash);
        if let Some(bucket) = self.unseen(mix(self.previous_word.rotate_left(7), hash)) {
            self.pairs.push(bucket);
        }
        self.previous_word = hash;
    }

    fn note(&mut self, hash: u32) {
        if let Some(bucket) = self.unseen(hash) {
            self.words.push(bucket);
        }
    }

    /// Its bucket, the first time that anything falls in it.
    fn unseen(&mut self, hash: u32) -> Option<u16> {
        let bucket = mix(hash, self.salt) >> (u32::BITS - BUCKETS.ilog2());
        let bit = 1 << (bucket % 64);
        *self.seen.get_mut(bucket as usize / 64).filter(|seen| **seen & bit == 0)? |= bit;
        Some(bucket as u16)
    }
}

fn mix(hash: u32, value: u32) -> u32 {
    (hash.rotate_left(13) ^ value).wrapping_add(1).wrapping_mul(0x9E37_79B1)
}
