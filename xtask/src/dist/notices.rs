//! Collects the licenses of everything that is linked into the gcnc binary.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;
use xshell::cmd;

use super::STATIC_LIBRARIES;
use crate::workspace;

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    license: Option<String>,
    authors: Vec<String>,
    /// The MPL requires the location of the source.
    repository: Option<String>,
    manifest_path: PathBuf,
}

pub fn write_notices(directory: &Path, host_tuple: &str) -> Result<()> {
    let shell = workspace::create_shell()?;
    let copy_notice =
        |component: &str, file: &Path| shell.copy_file(file, shell.create_dir(directory.join(component))?);

    for package in STATIC_LIBRARIES.map(|(_, package)| package).into_iter().chain(["llvm-22-dev"]) {
        copy_notice(package.trim_end_matches("-dev"), &Path::new("/usr/share/doc").join(package).join("copyright"))?;
    }
    // Debian's copyright files only refer to these licenses.
    for (component, license_name) in [("llvm-22", "Apache-2.0"), ("libstdc++6", "GPL-3")] {
        copy_notice(component, &Path::new("/usr/share/common-licenses").join(license_name))?;
    }
    let toolchain = PathBuf::from(cmd!(shell, "rustc --print sysroot").read()?);
    copy_notice("rust", &toolchain.join("share/doc/rust/COPYRIGHT-library.html"))?;

    let dependency_tree = cmd!(shell, "cargo tree --edges normal,no-proc-macro --prefix none").read()?;
    let metadata = cmd!(shell, "cargo metadata --format-version 1 --filter-platform {host_tuple}").read()?;
    let mut index = String::new();
    for Package { name, version, license, authors, repository, manifest_path } in
        serde_json::from_str::<Metadata>(&metadata)?.packages
    {
        if !dependency_tree.lines().any(|line| line == format!("{name} v{version}")) {
            continue;
        }
        let [license, repository] = [license, repository].map(Option::unwrap_or_default);
        writeln!(index, "{name} {version}\t{license}\t{repository}\t{}", authors.join(", "))?;
        for file in shell.read_dir(manifest_path.with_file_name(""))? {
            if file.is_file()
                && regex!(r"(?i)/(licen[cs]e|copying|copyright|notice)[^/]*$").is_match(&file.to_string_lossy())
            {
                copy_notice(&format!("crates/{name}-{version}"), &file)?;
            }
        }
    }
    Ok(shell.write_file(directory.join("crates/INDEX.tsv"), index)?)
}
