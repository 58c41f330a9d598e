//! The grammar. Every token takes the space after it, so a mistake is placed at the next token.

use super::build::{self, Logic, Mistake, Signed, chain};
use super::check;
use super::error::Error;
use super::field::{Field, Scope, is_name_char};
use super::literal;
use super::tree::{
    Aggregate, Body, Compare, Expr, Function, Keep, Kind, Metrics, Pipeline, Query, Relation,
    Returns, Sets, Stage,
};
use super::value::{Arithmetic, Comparison, Value};

const MAX_BYTES: usize = 8192;
const MAX_OPERATORS: usize = 512;
const MAX_PARENTHESES: usize = 16;

pub fn parse(text: &str) -> Result<Query, Error> {
    check_size(text)?;
    let mistake = Mistake::default();
    let parsed = traceql::query(text, &mistake);
    if let Some((offset, message)) = mistake.0.take() {
        return Err(Error::at(text, offset, message));
    }
    let body = parsed.map_err(|error| {
        let wanted = error.expected.tokens().collect();
        Error::expected(text, error.location.offset, wanted)
    })?;
    let text = text.to_owned();
    check::checked(Query { text, body })
}

/// Bounds the stack before any tree is built: the parser recurses into parentheses, and each
/// operator can make the tree one deeper.
fn check_size(text: &str) -> Result<(), Error> {
    if text.len() > MAX_BYTES {
        let why = format!("a query may have at most {MAX_BYTES} bytes");
        return Err(Error::at(text, MAX_BYTES, why));
    }
    let (mut depth, mut operators) = (0_usize, 0);
    for (offset, sign) in traceql::signs(text, &Mistake::default()).unwrap_or_default() {
        match sign {
            "(" => depth += 1,
            ")" => depth = depth.saturating_sub(1),
            _ => operators += 1,
        }
        if depth > MAX_PARENTHESES {
            let why = format!("parentheses may nest at most {MAX_PARENTHESES} deep");
            return Err(Error::at(text, offset, why));
        }
        if operators > MAX_OPERATORS {
            let why = format!("a query may have at most {MAX_OPERATORS} operators");
            return Err(Error::at(text, offset, why));
        }
    }
    Ok(())
}

peg::parser! {
    grammar traceql(mistake: &Mistake) for str {
        pub rule query() -> Body = _ body:body() hints()* end() { body }

        /// The parentheses and operators outside strings, names and comments, with their offsets.
        pub rule signs() -> Vec<(usize, &'input str)>
            = found:(ignored()* at:position!() it:$(sign()) { (at, it) })* [_]* { found }
        rule sign() = logic() / comparison() !['>' | '<'] / relation() / plus() / times() / ['(' | ')' | '!' | '^' | '|']
        rule ignored()
            = comment() / "`" [^ '`']* "`" / "\"" ("\\" [_] / [^ '"'])* "\"" / number() / "." key()
            / letter()+ / !sign() [_]

        rule body() -> Body
            = metrics:metrics_of() { Body::Metrics(metrics) }
            / spans:pipeline() { Body::Spans(spans) }
            / metrics:metrics_sum() steps:keep()* {?
                match metrics {
                    Metrics::Number(_) => Err("an operator"),
                    _ => Ok(Body::Metrics(build::keeping(metrics, steps))),
                }
            }

        // Results are exact and newest first, so no hint changes them.
        rule hints() = keyword("with") "(" _ (name() _ "=" _ hint_value()) ++ ("," _) ")" _
        rule hint_value() = ("-" _)? operand()

        // Sets of spans

        #[cache]
        rule pipeline() -> Pipeline = stages:stage() ++ pipe() { Pipeline(stages) }
        rule stage() -> Stage
            = keyword("by") "(" _ key:expr() ")" _ { Stage::By(key) }
            / keyword("coalesce") "(" _ ")" _ { Stage::Coalesce }
            / keyword("select") "(" _ fields:fields() ")" _ { Stage::Select(fields) }
            / left:scalar() comparison:order() right:scalar() {
                Stage::Having(build::compare(left, comparison, right))
            }
            / first:related() rest:(logic:logic() sets:related() { (logic, sets) })* {
                Stage::Sets(chain(first, rest, build::logic_of_sets))
            }
        rule related() -> Sets = first:set() rest:(how:relation() set:set() { (how, set) })* {
            chain(first, rest, |left, (relation, returns), right| {
                Sets::Related(Box::new(left), relation, returns, Box::new(right))
            })
        }
        rule set() -> Sets
            = test:filter() { Sets::Filter(test) }
            / "(" _ inner:pipeline() ")" _ { build::enclosed(inner) }
        rule filter() -> Expr
            = placed(<"{" _ "}" _ { Kind::Literal(Value::Bool(true)) }>)
            / "{" _ test:expr() "}" _ { test }
        rule relation() -> (Relation, Returns)
            = quiet!{
                returns:("&" { Returns::BothSides } / "!" { Returns::Unrelated } / "" { Returns::Related })
                relation:(">>" { Relation::Descendant } / "<<" { Relation::Ancestor }
                    / ">" { Relation::Child } / "<" { Relation::Parent } / "~" { Relation::Sibling })
                _ { (relation, returns) }
            }
            / expected!("an operator")

        // Expressions: of one span's fields, or of a set's aggregates

        #[cache]
        rule expr() -> Expr = first:compared() rest:(logic:logic() next:compared() { (logic, next) })* {
            chain(first, rest, build::logic)
        }
        rule compared() -> Expr
            = first:sum(<operand()>) rest:(how:comparison() next:sum(<operand()>) { (how, next) })* {
                chain(first, rest, build::compare)
            }
        rule operand() -> Expr
            = start:position!() "(" _ inner:expr() ")" _ end:position!() { Expr { place: start..end, ..inner } }
            / placed(<value:(number() / text:string() { Value::Text(text) }) _ { Kind::Literal(value) }>)
            / placed(<field()>)

        #[cache]
        rule scalar() -> Expr = sum(<scalar_operand()>)
        rule scalar_operand() -> Expr
            = aggregate()
            / placed(<value:number() _ { Kind::Literal(value) }>)
            / start:position!() "(" _ inner:scalar() ")" _ end:position!() { Expr { place: start..end, ..inner } }
            / placed(<"(" _ spans:pipeline() pipe() of:aggregate() ")" _ { Kind::After(spans, Box::new(of)) }>)
        rule aggregate() -> Expr = placed(<
            kind:(keyword("count") "(" _ { Kind::Aggregate(Aggregate::Count, None) }
                / how:reducer("") "(" _ of:expr() { Kind::Aggregate(how, Some(Box::new(of))) })
            ")" _ { kind }
        >)
        rule reducer(suffix: &str) -> Aggregate
            = quiet!{
                how:("avg" { Aggregate::Avg } / "min" { Aggregate::Min }
                    / "max" { Aggregate::Max } / "sum" { Aggregate::Sum })
                rest:$(letter()*) _ {? if rest == suffix { Ok(how) } else { Err("") } }
            }
            / expected!("a function")

        rule sum(item: rule<Expr>) -> Expr
            = first:product(<item()>) rest:(how:plus() next:product(<item()>) { (how, next) })* {
                chain(first, rest, build::compute)
            }
        rule product(item: rule<Expr>) -> Expr
            = first:power(<item()>) rest:(how:times() next:power(<item()>) { (how, next) })* {
                chain(first, rest, build::compute)
            }
        rule power(item: rule<Expr>) -> Expr
            = first:signed(<item()>) rest:(quiet!{"^"} _ next:signed(<item()>) { next })* {
                build::powers(first, rest)
            }
        rule signed(item: rule<Expr>) -> Signed
            = signs:quiet!{(at:position!() sign:['-' | '!'] _ { (at, sign) })*} it:item() { (signs, it) }

        // Metrics

        rule metrics_of() -> Metrics
            = spans:pipeline() pipe() function:function()
                by:(keyword("by") "(" _ by:fields() ")" _ { by })? steps:keep()* {
                build::keeping(Metrics::Of { spans, function, by: by.unwrap_or_default() }, steps)
            }
        rule function() -> Function
            = keyword("rate") "(" _ ")" _ { Function::Rate }
            / keyword("count_over_time") "(" _ ")" _ { Function::OverTime(Aggregate::Count, None) }
            / how:reducer("_over_time") "(" _ of:placed(<field()>) ")" _ { Function::OverTime(how, Some(of)) }
            / keyword("histogram_over_time") "(" _ of:placed(<field()>) ")" _ { Function::Histogram(of) }
            / keyword("quantile_over_time") "(" _ of:placed(<field()>) shares:("," _ it:share() { it })+ ")" _ {
                Function::Quantiles(of, shares)
            }
            / keyword("compare") "(" _ selection:filter()
                rest:("," _ top:count() during:("," _ from:whole() "," _ to:whole() { (from, to) })? { (top, during) })?
                ")" _ {
                let (top, during) = rest.unzip();
                Function::Compare(Compare { selection, top, during: during.flatten() })
            }
        rule keep() -> Keep
            = pipe() keyword("topk") "(" _ count:count() ")" _ { Keep::Top(count) }
            / pipe() keyword("bottomk") "(" _ count:count() ")" _ { Keep::Bottom(count) }
            / how:order() bound:scalar() {?
                bound.literal().and_then(literal::in_metrics).map(|bound| Keep::Where(how, bound)).ok_or("a number")
            }
        #[cache]
        rule metrics_sum() -> Metrics
            = first:metrics_product() rest:(how:plus() next:metrics_product() { (how, next) })* {
                chain(first, rest, build::compute_metrics)
            }
        rule metrics_product() -> Metrics
            = first:metrics_operand() rest:(how:times() next:metrics_operand() { (how, next) })* {
                chain(first, rest, build::compute_metrics)
            }
        rule metrics_operand() -> Metrics
            = "(" _ inner:(metrics_of() / metrics_sum()) ")" _ { inner }
            / minus:quiet!{"-" _}? value:number() _ {
                let number = literal::in_metrics(&value).unwrap_or_default();
                Metrics::Number(if minus.is_some() { -number } else { number })
            }
        rule whole() -> u64
            = quiet!{digits:$(digit()+) _ {? digits.parse().or(Err("")) }} / expected!("a whole number")
        rule count() -> u64
            = quiet!{count:whole() {? Some(count).filter(|it| *it > 0).ok_or("") }}
            / expected!("a whole number above 0")
        rule share() -> f64
            = quiet!{value:number() _ {? value.number().filter(|it| *it <= 1.0).ok_or("") }}
            / expected!("a quantile from 0 to 1")

        // Tokens

        rule fields() -> Vec<Expr> = placed(<field()>) ++ ("," _)
        rule field() -> Kind
            = quiet!{
                scope:scope() "." key:key() _ { Kind::Field(Field::Attribute(scope, key)) }
                / "score." scorer:key() _ { Kind::Field(Field::Score(scorer)) }
                / at:position!() word:$(name() (":" letter()*)? ("." letter()+)*) _ { mistake.word(at, word) }
            }
            / expected!("a field")
        rule scope() -> Scope
            = "span" { Scope::Span } / "resource" { Scope::Resource } / "event" { Scope::Event }
            / "link" { Scope::Link } / "instrumentation" { Scope::Instrumentation } / "" { Scope::Any }
        rule key() -> String
            = parts:(plain:$([it if is_name_char(it)]+) { plain.to_owned() } / quoted_key())+ { parts.concat() }
        rule quoted_key() -> String
            = "\"" letters:("\\" it:['"' | '\\'] { it } / [^ '"' | '\\'])* "\"" { String::from_iter(letters) }

        rule string() -> String
            = quiet!{"\""} letters:(quiet!{[^ '"' | '\\' | '\n']} / escape())*
                (quiet!{"\""} / expected!("a closing quote")) { String::from_iter(letters) }
            / quiet!{"`"} text:$(quiet!{[^ '`']*}) (quiet!{"`"} / expected!("a closing backtick")) { text.to_owned() }
            / expected!("a string")
        rule escape() -> char
            = quiet!{"\\"} meant:(quiet!{
                digits:("x" it:$(hex()*<2>) { it } / "u" it:$(hex()*<4>) { it } / "U" it:$(hex()*<8>) { it }) {?
                    literal::code_point(digits, 16).ok_or("")
                }
                / digits:$(['0'..='7']*<3>) {? literal::code_point(digits, 8).ok_or("") }
                / it:[_] {? literal::escaped(it).ok_or("") }
            } / expected!("an escape such as \\n (a pattern's backslash is written \\\\)")) { meant }

        rule number() -> Value
            = quiet!{
                parts:(amount:$(decimal()) unit:$("ns" / "us" / "µs" / "ms" / ['s' | 'm' | 'h' | 'd' | 'w' | 'y']) {
                    (amount, unit)
                })+ !letter() {? literal::duration(&parts).ok_or("") }
                / digits:$(decimal() (['e' | 'E'] ['+' | '-']? digit()+)?) !letter() {?
                    literal::number(digits).ok_or("")
                }
            }
            / expected!("a number")
        rule decimal() = digit()+ ("." digit()*)? / "." digit()+

        rule comparison() -> Comparison
            = quiet!{"=~" _ { Comparison::Matches } / "!~" _ { Comparison::NotMatches }} / order()
        rule order() -> Comparison
            = quiet!{
                how:("=" { Comparison::Equal } / "!=" { Comparison::NotEqual } / "<=" { Comparison::AtMost }
                    / ">=" { Comparison::AtLeast } / "<" { Comparison::Less } / ">" { Comparison::Greater })
                _ { how }
            }
            / expected!("an operator")
        rule logic() -> Logic = quiet!{"&&" _ { Logic::And } / "||" _ { Logic::Or }}
        rule plus() -> Arithmetic = quiet!{"+" _ { Arithmetic::Add } / "-" _ { Arithmetic::Subtract }}
        rule times() -> Arithmetic
            = quiet!{"*" _ { Arithmetic::Multiply } / "/" _ { Arithmetic::Divide } / "%" _ { Arithmetic::Remainder }}
        rule pipe() = !"||" "|" _

        rule keyword(word: &'static str)
            = quiet!{found:$(name()) _ {? if found == word { Ok(()) } else { Err("") } }}
            / {? Err(if word == "with" { "with(…)" } else { "a function" }) }
        rule placed(item: rule<Kind>) -> Expr
            = start:position!() kind:item() end:position!() { Expr { place: start..end, kind } }
        rule name() = quiet!{!digit() letter()+} / expected!("a name")
        rule letter() = [it if it.is_alphanumeric() || it == '_']
        rule digit() = ['0'..='9']
        rule hex() = [it if it.is_ascii_hexdigit()]
        rule end() = quiet!{![_]} / expected!("the end")
        rule _ = quiet!{([it if it.is_whitespace()] / comment())*}
        rule comment() = "//" [^ '\n']* / "/*" (!"*/" [_])* "*/"
    }
}
