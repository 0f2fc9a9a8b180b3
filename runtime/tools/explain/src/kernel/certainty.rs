//! Tells whether a launch is sure to reach a place in its kernel's body.
//!
//! Some work-item is taken to pass a test of its id, and to enter a loop. Any other condition may be false for all: that is
//! how a kernel makes an output optional, or reports an error. And the compiler may never see what stands under an `#if`.

use super::source::enclosed;
use std::collections::HashSet;

/// What is nested more deeply than this is not sure to be reached. It bounds the time and the stack.
const MAX_DEPTH: usize = 24;

/// A function's body.
pub struct Body<'a> {
    pub tokens: &'a [&'a str],
    /// The variables whose values come from the work-item's id, and from no memory.
    id_names: HashSet<&'a str>,
    is_under_directive: Vec<bool>,
}

/// What a launch does in some statements.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Course {
    Passes,
    /// All its work-items may leave the function there.
    MayReturn,
    Reaches,
}

impl<'a> Body<'a> {
    pub fn new(tokens: &'a [&'a str]) -> Self {
        let mut body = Self { tokens, id_names: HashSet::new(), is_under_directive: Vec::new() };
        for piece in tokens.split(|token| matches!(*token, ";" | ",")) {
            let is_assignment =
                |words: &[&str]| words[0].starts_with(is_first_of_name) && words[1] == "=" && words[2] != "=";
            if let Some(start) = piece.windows(3).position(is_assignment)
                && body.is_about_id(&piece[start + 2..])
            {
                body.id_names.insert(piece[start]);
            }
        }
        let mut open_directives = 0_usize;
        for position in 0..tokens.len() {
            match tokens[position..] {
                ["#", "if" | "ifdef" | "ifndef", ..] => open_directives += 1,
                ["#", "endif", ..] => open_directives = open_directives.saturating_sub(1),
                _ => {}
            }
            body.is_under_directive.push(open_directives > 0);
        }
        body
    }

    /// Whether some work-item surely gets to one of the tokens at these positions, which are in order.
    pub fn surely_reaches(&self, positions: &[usize]) -> bool {
        let mut walk = Walk { body: self, positions, next: 0 };
        walk.statements(0) == Course::Reaches
    }

    fn is_about_id(&self, expression: &[&str]) -> bool {
        let is_id = |token: &&str| token.starts_with("get_") && token.ends_with("_id") || self.id_names.contains(token);
        expression.iter().any(is_id) && !expression.contains(&"[")
    }
}

fn is_first_of_name(character: char) -> bool {
    character.is_alphabetic() || character == '_'
}

/// One pass over a body's statements.
struct Walk<'a> {
    body: &'a Body<'a>,
    positions: &'a [usize],
    next: usize,
}

impl Walk<'_> {
    /// Reads statements up to the end of their block, and that too.
    fn statements(&mut self, depth: usize) -> Course {
        let mut course = Course::Passes;
        while self.body.tokens.get(self.next).is_some_and(|token| *token != "}") {
            let of_statement = self.statement(depth);
            if course == Course::Passes {
                course = of_statement;
            }
        }
        self.next += 1;
        course
    }

    fn statement(&mut self, depth: usize) -> Course {
        let (start, rest) = (self.next, self.body.tokens.get(self.next..).unwrap_or_default());
        match *rest {
            _ if depth > MAX_DEPTH => {
                self.next = self.body.tokens.len();
                Course::MayReturn
            }
            ["{", ..] => {
                self.next += 1;
                self.statements(depth + 1)
            }
            [keyword @ ("if" | "for" | "while" | "switch"), "(", ..] => {
                let (head, after) = enclosed(&rest[1..]);
                self.next += rest.len() - after.len();
                let (of_head, of_body) = (self.course_since(start), self.statement(depth + 1));
                of_head.max(match keyword {
                    "if" => self.branches(head, of_body, depth),
                    "switch" => of_body.min(Course::MayReturn),
                    _ => of_body,
                })
            }
            ["return", ..] => self.rest_of_statement(start).max(Course::MayReturn),
            _ => self.rest_of_statement(start),
        }
    }

    /// Reads the `else` of an `if`, and joins the two branches.
    fn branches(&mut self, condition: &[&str], first: Course, depth: usize) -> Course {
        let mut second = Course::Passes;
        if self.body.tokens.get(self.next) == Some(&"else") {
            self.next += 1;
            second = self.statement(depth + 1);
        }
        let mut tests = condition.chunk_by(|&left, &right| (left, right) != ("&", "&"));
        let takes_both = tests.all(|test| self.body.is_about_id(test));
        match (first.min(second), first.max(second)) {
            (_, Course::Reaches) if takes_both => Course::Reaches,
            (Course::Passes, Course::MayReturn) if !takes_both => Course::MayReturn,
            (least, _) => least,
        }
    }

    /// Reads through the next `;`, or up to what starts or ends another statement, as after `do` or a `#pragma`.
    fn rest_of_statement(&mut self, start: usize) -> Course {
        while let Some(&token) = self.body.tokens.get(self.next) {
            if self.next > start && matches!(token, "{" | "}" | "if" | "for" | "while" | "switch") {
                break;
            }
            self.next += 1;
            if token == ";" {
                break;
            }
        }
        self.course_since(start)
    }

    fn course_since(&self, start: usize) -> Course {
        let later = &self.positions[self.positions.partition_point(|&position| position < start)..];
        let mut passed = later.iter().take_while(|&&position| position < self.next);
        if passed.any(|&position| !self.body.is_under_directive[position]) { Course::Reaches } else { Course::Passes }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::source::tokens, *};

    fn surely_reaches_goal(statements: &str) -> bool {
        let source = format!("int i = get_global_id(0), j = 2 * i, k = data[i]; {statements}");
        let tokens = tokens(&source);
        let goals: Vec<_> = (0..tokens.len()).filter(|&position| tokens[position] == "goal").collect();
        Body::new(&tokens).surely_reaches(&goals)
    }

    #[test]
    fn loops_and_tests_of_the_id_are_passed() {
        for statements in [
            "if (j < n && (i & 1)) goal;",
            "if (i >= n) return; goal;",
            "if (get_local_id(0)) {} else goal;",
            "if (k) goal; else if (n) { goal; } else goal;",
            "if (n > 1) for (;;) x++; goal;",
            "int a[2] = {1, 2}; do { goal; } while (n);",
            "\n#if A\n#endif\n#pragma unroll\nfor (;;) goal;",
            "if (goal) {}",
        ] {
            assert!(surely_reaches_goal(statements), "{statements}");
        }
    }

    #[test]
    fn any_other_condition_may_keep_every_work_item_away() {
        let deep = "{".repeat(100_000) + "goal;";
        for statements in [
            "if (n) goal;",
            "if (n == i) x = 1; if (n) goal;",
            "if (n) return; else goal; goal;",
            "if (DEBUG) { x = 1; if (i) {} goal; }",
            "if (n) x = 1; else goal;",
            "if (i < 8 && n % 100 == 0) goal;",
            "if (data[i] < 0) goal;",
            "if (isnan(k)) goal;",
            "if (!n) return; goal;",
            "if (i < n) { if (k) { return; } goal; }",
            "switch (n) { case 1: goal; }",
            "\n#pragma unroll\nfor (;;) if (n) goal;",
            "\n#ifdef A\n#if B\n#endif\ngoal;\n#endif\n",
            "if (",
            "if (n) else",
            &deep,
        ] {
            assert!(!surely_reaches_goal(statements), "{statements:.80}");
        }
    }
}
