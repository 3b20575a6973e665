//! Checks the README and `docs/` against the product: their commands succeed, their links resolve, and no flag or page
//! is missing.
//!
//! A page's `sh` blocks, and the `$` lines of its other blocks, run in order in a directory that contains only
//! `examples/`. A block that is slow, installs something or needs other files is marked `no-run`, and only its flags
//! are checked.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Result, ensure};
use xshell::cmd;

use crate::toolchain::Toolchain;
use crate::workspace;

pub fn check_pages(toolchain: &Toolchain) -> Result<()> {
    let (gcnc, mut paths) = (&toolchain.gcnc, workspace::list_files("docs", "md")?);
    paths.push(workspace::get_root().join("README.md"));
    let pages = paths.into_iter().map(|path| Ok((fs::read_to_string(&path)?, path))).collect::<Result<Vec<_>>>()?;

    let mut errors = find_undocumented_flags(toolchain, &pages)?;
    errors.extend(find_unlisted_pages(&pages)?);
    for (text, path) in &pages {
        let page_errors = find_broken_links(text, path)
            .chain(run_script(gcnc, &extract_script(text)).err().map(|error| error.to_string()));
        errors.extend(page_errors.map(|error| format!("{}: {error}", path.display())));
    }
    ensure!(errors.is_empty(), "the manual is out of date:\n{}", errors.join("\n"));
    println!("The commands, links and flags of {} pages are valid.", pages.len());
    Ok(())
}

/// The README's tables are the manual's only table of contents.
fn find_unlisted_pages(pages: &[(String, PathBuf)]) -> Result<Vec<String>> {
    let readme = workspace::create_shell()?.read_file("README.md")?;
    let names = pages.iter().filter_map(|(_, path)| path.file_name()?.to_str()).filter(|&name| name != "README.md");
    let unlisted = names.filter(|name| !readme.contains(&format!("](docs/{name}) |")));
    Ok(unlisted.map(|name| format!("the README does not list docs/{name}")).collect())
}

/// Returns the commands of `page` as a shell script.
fn extract_script(page: &str) -> String {
    let mut commands = Vec::new();
    for block in regex!(r"(?ms)^ *```([^\n]*)\n(.*?)^ *```").captures_iter(page) {
        let (tags, body): (Vec<_>, _) = (block[1].split_whitespace().collect(), block[2].replace("\\\n", " "));
        let lines = body.lines().map(str::trim_start);
        let lines = lines.filter_map(|line| if tags.contains(&"sh") { Some(line) } else { line.strip_prefix("$ ") });
        if tags.contains(&"no-run") {
            // An unknown flag is rejected before --help is parsed.
            let project_commands =
                lines.filter_map(|line| regex!(r"^(gcnc|cargo xtask) ('[^']*'|[^'#|&;<>])*").find(line));
            commands.extend(
                project_commands.map(|command| format!("{} --help", command.as_str().replacen("cargo ", "", 1))),
            );
        } else {
            commands.extend(lines.map(String::from));
        }
    }
    commands.join("\n")
}

fn run_script(gcnc: &Path, script: &str) -> Result<()> {
    ensure!(!regex!(r"(?m)^(cargo|sudo|pip|apt)").is_match(script), "a block that builds or installs must be no-run");
    let shell = workspace::create_shell()?;
    let directory = shell.create_temp_dir()?;
    let examples = workspace::get_root().join("examples");
    shell.change_dir(directory.path());
    cmd!(shell, "cp -r {examples} .").quiet().run()?;
    let path = workspace::build_search_path(&[gcnc, &env::current_exe()?, &workspace::find_llvm_tool("llc")?])?;
    let output =
        cmd!(shell, "bash -ex -o pipefail -c {script}").env("PATH", path).stdin("").ignore_status().output()?;
    let trace = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", trace.rsplit("\n+ ").next().unwrap_or_default());
    Ok(())
}

fn find_broken_links(text: &str, page: &Path) -> impl Iterator<Item = String> {
    let is_resolvable = |file: &str, anchor: Option<&str>| {
        let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
        let Some(anchor) = anchor else { return target.exists() };
        fs::read_to_string(target).is_ok_and(|text| {
            text.lines().filter_map(parse_heading_anchor).any(|heading_anchor| heading_anchor == anchor)
        })
    };
    let links = regex!(r"\]\(([\w./-]*)(?:#([\w-]+))?\)").captures_iter(text);
    links
        .filter(move |link| !is_resolvable(&link[1], link.get(2).map(|anchor| anchor.as_str())))
        .map(|link| format!("the link {} does not resolve", &link[0][1..]))
}

fn parse_heading_anchor(line: &str) -> Option<String> {
    let title = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase();
    Some(regex!(r"[^\w -]").replace_all(&title, "").replace(' ', "-"))
}

fn find_undocumented_flags(toolchain: &Toolchain, pages: &[(String, PathBuf)]) -> Result<Vec<String>> {
    let (mut help, mut names) = (toolchain.read_gcnc_output(&["-h"])?, BTreeSet::new());
    for (subcommand, subcommand_help) in toolchain.read_subcommand_help()? {
        help += &subcommand_help;
        names.insert(format!("gcnc {subcommand}"));
    }
    names.extend(regex!(r"(?m)^ +(?:-\w, )?-(-[\w-]+)").captures_iter(&help).map(|row| row[1].to_owned()));
    names.retain(|name| !pages.iter().any(|(text, _)| text.contains(name)));
    Ok(names.into_iter().map(|name| format!("no page mentions {name}")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_run_blocks_only_have_their_flags_checked() {
        let page = "```sh\na \\\nb\n```\nc\n  ```console\n  $ d\n  output\n  ```\n\
            ```sh no-run\ncargo xtask test # all\nmake\ngcnc k.ll --spill-heuristic 'a || b' > out\n```\n";
        assert_eq!(extract_script(page), "a  b\nd\nxtask test  --help\ngcnc k.ll --spill-heuristic 'a || b'  --help");
    }

    #[test]
    fn a_link_requires_its_file_and_heading() {
        let text = "[a](docs/limits.md#the-emulator) [b](docs/limits.md#absent) [c](absent.md) [d](https://x.org/y)";
        let errors: Vec<_> = find_broken_links(text, &workspace::get_root().join("README.md")).collect();
        assert_eq!(
            errors,
            ["the link (docs/limits.md#absent) does not resolve", "the link (absent.md) does not resolve"]
        );
    }
}
