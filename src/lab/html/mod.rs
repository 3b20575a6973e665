//! Renders self-contained HTML pages. All text passes through templates, which escape it.

mod chart;

use minijinja::value::{Serde, Value};
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde::Serialize;

pub use self::chart::{Axis, Chart, Series};
use crate::error::{Error, Result};

/// Renders a whole page. `body_template` sees the fields of `body`, and can import `table.html` and `chart.html`.
pub fn render_page(title: &str, body_template: &str, body: impl Serialize) -> Result<String> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    environment.add_global("title", title);
    environment.add_global("style", Value::from_safe_string(include_str!("page.css").into()));
    environment.add_global("script", Value::from_safe_string(include_str!("sort.js").into()));
    for (name, source) in [
        ("table.html", include_str!("table.html")),
        ("chart.html", include_str!("chart.html")),
        ("body.html", body_template),
    ] {
        environment.add_template(name, source).map_err(Error::internal)?;
    }
    Ok(environment.render_str(include_str!("page.html"), Serde(body)).map_err(Error::internal)? + "\n")
}
