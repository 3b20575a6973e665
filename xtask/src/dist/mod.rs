//! Creates an archive whose gcnc needs only the C library.

mod notices;

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use crate::setup;
use crate::workspace::{self, Profile};

/// The dependencies of LLVM that a system may lack, each with the Debian package that contains its static library.
const STATIC_LIBRARIES: [(&str, &str); 4] =
    [("libffi.a", "libffi-dev"), ("libstdc++.a", "libstdc++6"), ("libz.a", "zlib1g-dev"), ("libzstd.a", "libzstd-dev")];

/// The name prefixes of the shared libraries that every glibc system has.
const SYSTEM_LIBRARY_PREFIXES: [&str; 5] = ["ld-linux", "libc.so", "libgcc_s.so", "libm.so", "linux-vdso"];

const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/gcnc"),
    ("fish", "share/fish/vendor_completions.d/gcnc.fish"),
    ("zsh", "share/zsh/site-functions/_gcnc"),
];

/// Returns the path of the archive, which contains one directory with the layout of `/usr/local`.
pub fn create_archive(profile: Profile) -> Result<PathBuf> {
    setup::install_system_packages()?;
    let (shell, output_directory) = (workspace::create_shell()?, workspace::create_output_directory("dist")?);
    let host_tuple = cmd!(shell, "rustc --print host-tuple").read()?;
    let name = format!("gcnc-{}-{host_tuple}", workspace::read_package_version()?);
    let directory = output_directory.join(&name);
    shell.remove_path(&directory)?;

    let gcnc = shell.create_dir(directory.join("bin"))?.join("gcnc");
    shell.copy_file(build_gcnc(profile)?, &gcnc)?;
    check_shared_libraries(&gcnc)?;
    for (shell_name, file) in COMPLETIONS {
        shell.write_file(directory.join(file), cmd!(shell, "{gcnc} completions {shell_name}").read()? + "\n")?;
    }
    cmd!(shell, "{gcnc} manual {directory}/share/man/man1").run()?;

    let documentation_directory = shell.create_dir(directory.join("share/doc/gcnc"))?;
    let files = cmd!(shell, "cargo package --list --allow-dirty --quiet").read()?;
    let is_distributed = |file: &&str| {
        ["LICENSE", "README.md", "docs/", "examples/", "integrations/"].iter().any(|prefix| file.starts_with(prefix))
    };
    for file in files.lines().filter(is_distributed) {
        shell.write_file(documentation_directory.join(file), shell.read_binary_file(file)?)?;
    }
    notices::write_notices(&documentation_directory.join("third-party"), &host_tuple)?;

    let archive = output_directory.join(format!("{name}.tar.gz"));
    cmd!(
        shell,
        "tar --create --gzip --sort=name --owner=0 --group=0 --file {archive} --directory {output_directory} {name}"
    )
    .run()?;
    println!("{}", archive.display());
    Ok(archive)
}

fn build_gcnc(profile: Profile) -> Result<PathBuf> {
    // The linker takes a library from the first directory that has it in either form, and this one has only static
    // libraries.
    let (shell, library_directory) = (workspace::create_shell()?, workspace::create_output_directory("dist/archives")?);
    for (file, _) in STATIC_LIBRARIES {
        shell.remove_path(library_directory.join(file))?;
        symlink(cmd!(shell, "cc -print-file-name={file}").read()?, library_directory.join(file))?;
    }
    let profile_name = profile.as_str();
    cmd!(
        shell,
        "cargo rustc --locked --bin gcnc --profile {profile_name} -- -L native={library_directory} -C strip=symbols"
    )
    .run()?;
    workspace::get_gcnc_path(profile)
}

fn check_shared_libraries(gcnc: &Path) -> Result<()> {
    let shell = workspace::create_shell()?;
    for line in cmd!(shell, "ldd {gcnc}").read()?.lines() {
        let library =
            line.split_whitespace().next().and_then(|path| path.rsplit('/').next()).context("ldd's line is empty")?;
        ensure!(
            SYSTEM_LIBRARY_PREFIXES.iter().any(|prefix| library.starts_with(prefix)),
            "gcnc needs {library} at run time"
        );
    }
    Ok(())
}
