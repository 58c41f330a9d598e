use super::settings::{Ack, LogFormat, Settings};

fn from_file(contents: impl AsRef<[u8]>) -> Result<Settings, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, contents).unwrap();
    Settings::load(Some(file.path()), &[]).map_err(|error| format!("{error:#}"))
}

/// A flag gives a string, as a variable does.
fn from_text(name: &str, value: &str) -> Settings {
    Settings::load(None, &[(name, Some(value.to_owned()))]).unwrap()
}

#[test]
fn a_list_may_have_spaces_commas_and_empty_entries_or_be_one_string() {
    for list in [
        r#"["a.b", "c"]"#,
        r#"[" a.b", "", "c\t"]"#,
        r#"["a.b, c,"]"#,
        r#"["a.b; c"]"#,
        r#""a.b, c""#,
        r#""a.b\r\nc""#,
        r#"'["a.b", "c"]'"#,
        r#"'"a.b,c"'"#,
    ] {
        let names = [
            "allowed_hosts",
            "cors_origins",
            "mask_attributes",
            "drop_attributes",
        ];
        let settings = from_file(names.map(|name| format!("{name} = {list}\n")).concat()).unwrap();
        assert_eq!(settings.allowed_hosts, ["a.b", "c"], "{list}");
        assert_eq!(settings.cors_origins, ["a.b", "c"], "{list}");
        for keys in [settings.mask_attributes, settings.drop_attributes] {
            assert!(
                keys.contains(&"a.b".into()) && keys.contains(&"c".into()),
                "{list}"
            );
            assert!(!keys.contains(&String::new()), "{list}");
        }
    }
}

#[test]
fn a_key_with_a_comma_or_a_space_still_names_itself() {
    let settings = from_file(r#"mask_attributes = ["last, first", "odd ", "args[0]"]"#).unwrap();
    for key in ["last, first", "odd ", "args[0]"] {
        assert!(settings.mask_attributes.contains(&key.into()), "{key}");
    }
}

#[test]
fn an_entry_that_can_hardly_be_meant_is_named() {
    let file = "mask_attributes = ['a b', 'c, d', 'e ']\ncors_origins = ['https://*.x', 'https://x/app', 'https://x']";
    let doubts = from_file(file).unwrap().doubts();
    assert_eq!(doubts.len(), 3, "{doubts:?}");
    for (doubt, entry) in doubts
        .iter()
        .zip(["\"a b\"", "https://*.x", "https://x/app"])
    {
        assert!(doubt.contains(entry), "{doubt}");
    }
}

#[test]
fn a_choice_has_any_case_and_a_wrong_one_names_the_choices() {
    assert!(from_file("ack = 'STORED'").unwrap().ack == Ack::Stored);
    assert!(from_text("log_format", " Json\r").log_format == LogFormat::Json);
    for wrong in ["'store'", "true", "''"] {
        let error = from_file(format!("ack = {wrong}")).err().unwrap();
        assert!(
            error.contains(r#""journal" or "stored""#) && error.contains("ack"),
            "{error}"
        );
    }
}

#[test]
fn white_space_around_a_value_does_not_count() {
    assert_eq!(
        from_text("api_token", "\u{feff} 0123456789\r\n")
            .for_project("default")
            .secrets,
        ["0123456789"]
    );
    // Not the same as no token, which would let everyone in.
    assert_eq!(
        from_text("api_token", " ").for_project("default").secrets,
        [""]
    );
    assert_eq!(from_text("api_addr", "127.0.0.1:1 ").api_addr.port(), 1);
    assert_eq!(from_text("max_connections", "7\r").max_connections.get(), 7);
    assert!(from_text("allow_unauthenticated", "True ").allow_unauthenticated);
    let origins = from_text("cors_origins", "HTTPS://Shop.Example:443/").cors_origins;
    assert_eq!(origins, ["https://shop.example"]);
    let prices = from_file("[[prices]]\nmodel = 'large-* '\ninput = 1")
        .unwrap()
        .prices;
    assert_eq!(prices[0].model, "large-*");
    // The folder of that very name may hold data.
    assert!(
        from_text("data_dir", "/data ")
            .data_dir()
            .unwrap()
            .ends_with("data ")
    );
}

#[test]
fn domains_and_their_backends_have_any_case() {
    let file = "[backends]\nold = ['http://a/x, http://b/x', '']\n\
                [domains]\nMemory = 'OFF'\nworkflow_definitions = ' Old'";
    let settings = from_file(file).unwrap();
    assert_eq!(settings.backends["old"].addresses().len(), 2);
    assert_eq!(settings.domains.backend("memory"), None);
    assert_eq!(settings.domains.backend("workflowDefinitions"), Some("old"));
    assert_eq!(settings.domains.backend("scores"), Some("default"));
    let unknown = settings.domains.check_domains(&["memory"]).unwrap_err();
    let expected = "domains.workflow_definitions is not one of memory";
    assert_eq!(unknown.to_string(), expected);
    for (file, named) in [
        (
            "[domains]\nmemory = 'off'\nMemory = 'default'",
            "domains.memory",
        ),
        ("clickhouse_url = 'http://a/x,'", "comma"),
    ] {
        let error = from_file(file).err().unwrap();
        assert!(error.contains(named), "{error}");
    }
}

#[test]
fn a_file_may_be_saved_as_windows_does() {
    let text = "\u{feff}ack = 'stored'\r\nmask_attributes = ['é']\r\n";
    let utf16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [text.as_bytes(), &utf16] {
        let settings = from_file(bytes).unwrap();
        assert!(settings.ack == Ack::Stored && settings.mask_attributes == ["é"]);
    }
}
