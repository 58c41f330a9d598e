//! Amounts of money as people read them.

/// Cents from one unit up, and three significant digits below that.
pub fn amount(amount: f64) -> String {
    if amount == 0.0 || amount >= 1.0 {
        return format!("{amount:.2}");
    }
    let decimals = (2 - amount.log10().floor() as i32).min(10) as usize;
    let text = format!("{amount:.decimals$}");
    format!("{:0<4}", text.trim_end_matches('0'))
}

/// A sum, marked as a lower bound if it leaves out items that have no price. Empty for no items.
pub fn total(sum: Option<f64>, currency: &str, unpriced: u64) -> String {
    let floor = if unpriced > 0 { "≥ " } else { "" };
    match (sum.map(amount), currency) {
        (None, _) if unpriced > 0 => "no price".to_owned(),
        (None, _) => String::new(),
        (Some(sum), "USD") => format!("{floor}${sum}"),
        (Some(sum), _) => format!("{floor}{sum} {currency}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_total_names_its_currency_and_shows_what_it_leaves_out() {
        assert_eq!(
            [12.5, 0.5, 0.031_564, 0.000_42].map(amount),
            ["12.50", "0.50", "0.0316", "0.00042"]
        );
        assert_eq!(total(Some(1.5), "USD", 0), "$1.50");
        assert_eq!(total(Some(1.5), "EUR", 2), "≥ 1.50 EUR");
        assert_eq!(
            [0, 2].map(|unpriced| total(None, "", unpriced)),
            ["", "no price"]
        );
    }
}
