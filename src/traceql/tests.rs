use super::*;

/// With every operation in parentheses.
fn shape(expr: &Expr) -> String {
    let name = match &expr.kind {
        Kind::Literal(value) => return format!("{value:?}"),
        Kind::Field(field) => return field.to_string(),
        Kind::Not(_) => "Not".into(),
        Kind::Negate(_) => "Negate".into(),
        Kind::All(_) => "All".into(),
        Kind::Any(_) => "Any".into(),
        Kind::Compare(_, how, _) => format!("{how:?}"),
        Kind::Compute(_, how, _) => format!("{how:?}"),
        Kind::Aggregate(how, _) => format!("{how:?}"),
        Kind::After(..) => "After".into(),
    };
    let operands = Vec::from_iter(expr.operands().into_iter().map(shape));
    format!("{name}({})", operands.join(" "))
}

fn first_expression(text: &str) -> String {
    let Body::Spans(pipeline) = parse(text).unwrap().body else {
        panic!("{text} is a metric");
    };
    shape(pipeline.expressions()[0])
}

#[test]
fn operators_bind_as_in_tempo() {
    for (text, expected) in [
        ("{ .a || .b && .c }", "All(Any(.a .b) .c)"),
        ("{ .a && .b && .c || .d }", "Any(All(.a .b .c) .d)"),
        ("{ !.a = true }", "Equal(Not(.a) Bool(true))"),
        (
            "{ .a + .b * .c > 1 }",
            "Greater(Add(.a Multiply(.b .c)) Int(1))",
        ),
        (
            "{ -.a ^ .b ^ -.c < 1 }",
            "Less(Negate(Power(.a Power(.b Negate(.c)))) Int(1))",
        ),
        (
            "{ .a - .b - .c = 7 / 2 }",
            "Equal(Subtract(Subtract(.a .b) .c) Int(3))",
        ),
        (
            "max(.a) - 1 > count()",
            "Greater(Subtract(Max(.a) Int(1)) Count())",
        ),
    ] {
        assert_eq!(first_expression(text), expected, "{text}");
    }
}

#[test]
fn literals_and_names_have_their_values() {
    for (text, expected) in [
        ("1h30m", "Duration(5400000000000)"),
        ("-1.5ms", "Duration(-1500000)"),
        (".5", "Float(0.5)"),
        ("1e3", "Float(1000.0)"),
        ("minInt", "Int(-9223372036854775808)"),
        (r#""a\"\\\n\u00e9""#, r#"Text("a\"\\\né")"#),
        (r"`\d+`", r#"Text("\\d+")"#),
        ("consumer /* a comment */", "Kind(5)"),
        (r#"span.a-b/c."d \" e""#, r#"span."a-b/c.d \" e""#),
        ("rootServiceName", "trace:rootService"),
        ("score.answer-relevancy", "score.answer-relevancy"),
    ] {
        let found = first_expression(&format!("{{ .x = {text} }}"));
        assert_eq!(found, format!("Equal(.x {expected})"));
    }
}

#[test]
fn metrics_take_arithmetic_and_thresholds_in_seconds() {
    let text =
        "({ status = error } | rate()) / ({} | rate() by (name)) > 250ms | topk(3) with (a=1)";
    let Body::Metrics(Metrics::Keep(inner, Keep::Top(3))) = parse(text).unwrap().body else {
        panic!("no topk");
    };
    let Metrics::Keep(inner, Keep::Where(Comparison::Greater, 0.25)) = *inner else {
        panic!("no threshold");
    };
    assert!(matches!(*inner, Metrics::Compute(_, Arithmetic::Divide, _)));
}

#[test]
fn a_mistake_gets_its_place_and_what_was_expected() {
    for (text, place, words) in [
        ("", (1, 1), r#""{""#),
        (
            "{ .a = 1",
            (1, 9),
            r#"expected "}" or an operator, but found the end"#,
        ),
        ("{ .é = }", (1, 8), "a field, a number or a string"),
        (
            "{}\n  | cuont() > 1",
            (2, 5),
            r#"a function or a number, but found "cuont()""#,
        ),
        ("{ http.method = 1 }", (1, 3), "span.http.method"),
        ("{ span:nmae = 1 }", (1, 3), "span:name, span:status"),
        ("{ parent.a = 1 }", (1, 3), "} > {"),
        (r#"{ status = "error" }"#, (1, 12), "without quotes"),
        ("{ kind > server }", (1, 3), "= or !="),
        (
            "{ duration }",
            (1, 3),
            "true or false, but this is a number",
        ),
        (r#"{ .a =~ "(b" }"#, (1, 9), "unclosed group"),
        (r#"{ .a =~ "\d" }"#, (1, 11), "backslash"),
        (r#"{ .a = "b }"#, (1, 12), "a closing quote"),
        ("{ .a / 0 > 1 }", (1, 8), "zero"),
        ("{} | avg(name) > 1", (1, 10), "a number"),
        ("{} | count()", (1, 13), "an operator"),
        (
            "{} | quantile_over_time(duration, 95)",
            (1, 35),
            "from 0 to 1",
        ),
        ("{} | compare({}) | topk(1)", (1, 14), "the last"),
    ] {
        let error = parse(text).unwrap_err();
        assert_eq!((error.line, error.column), place, "{text}: {error}");
        assert!(error.message.contains(words), "{text}: {error}");
    }
}

#[test]
fn what_is_too_long_or_too_deep_is_refused_and_the_deepest_that_is_allowed_parses() {
    let around = |depth, inner: &str| format!("{}{inner}{}", "(".repeat(depth), ")".repeat(depth));
    for (text, words) in [
        (format!("{{ .a = `{}` }}", "é".repeat(5000)), "8192 bytes"),
        (around(17, "{}"), "16 deep"),
        (format!("{{ .a// = {} }}", around(4000, "1")), "16 deep"),
        (format!("{{ {}.a }}", "!".repeat(8180)), "512 operators"),
        (
            format!("{{ .a = {}.a }}", "1.5*".repeat(2000)),
            "512 operators",
        ),
        (format!("{{ {}.a }}", "!".repeat(512)), "48 deep"),
        (format!("{{ {}1 > 1 }}", ".a ^".repeat(500)), "48 deep"),
        (format!("{}{{}}", "{}>".repeat(500)), "48 deep"),
        (around(15, "{} | count() >"), "expected"),
    ] {
        let error = parse(&text).unwrap_err();
        assert!(error.message.contains(words), "{error}");
    }
    for text in [
        around(16, "{}"),
        around(15, "{} | rate()"),
        format!("{{ {} }}", around(16, ".a")),
        format!(r#"{{ .a = "{}" }}"#, "(".repeat(100)),
        format!("{{ {} true }}", ".a = 1 || ".repeat(256)),
    ] {
        parse(&text).unwrap();
    }
}

#[test]
fn no_text_panics_the_parser() {
    let pieces =
        r#"{ } ( ) | && >> !~ = - ^ .a span. " \ ` é 1 1.5s nil by count avg rate , /* name"#;
    let (pieces, mut rng) = (
        Vec::from_iter(pieces.split(' ')),
        fastrand::Rng::with_seed(1),
    );
    let mut accepted = 0;
    for _ in 0..5000 {
        let picked = (0..rng.usize(..6)).map(|_| pieces[rng.usize(..pieces.len())]);
        let text = String::from_iter(picked);
        accepted += [format!("{{{text}}}"), text]
            .iter()
            .flat_map(|it| parse(it))
            .count();
    }
    assert!(accepted > 0);
}
