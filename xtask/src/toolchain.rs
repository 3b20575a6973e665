//! Compiles with gcnc or llc, and launches the result with `gcnc run`.

use std::ffi::OsStr;
use std::fmt::{self, Display};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::workspace::{self, Profile};

pub const TIMEOUT_SECONDS: usize = 300;

/// A tool's output, or its error message if it failed. An error in the harness itself is an `anyhow::Error` instead.
pub type ToolResult<T> = Result<T, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compiler {
    Gcnc,
    Llc,
}

impl Compiler {
    pub fn from_llc_flag(use_llc: bool) -> Compiler {
        if use_llc { Compiler::Llc } else { Compiler::Gcnc }
    }
}

/// One explicit argument of a kernel.
pub enum Argument {
    /// The bytes of a scalar or a vector.
    Value(Vec<u8>),
    /// The initial contents of memory that the kernel may read and write.
    Buffer(Vec<u8>),
    /// A pointer to this many bytes of LDS.
    Lds(u32),
}

pub struct Launch {
    pub kernel_name: String,
    pub group_counts: [u32; 3],
    pub group_size: [u32; 3],
    pub arguments: Vec<Argument>,
    /// Additional flags for `gcnc run`.
    pub flags: Vec<String>,
}

impl Launch {
    /// Iterates over the initial contents of the buffer arguments.
    pub fn iter_buffers(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.arguments
            .iter()
            .filter_map(|argument| if let Argument::Buffer(bytes) = argument { Some(bytes) } else { None })
    }
}

pub struct LaunchOutput {
    /// The final contents of each buffer argument, in order.
    pub buffers: Vec<Vec<u8>>,
    /// The standard error and standard output of `gcnc run`.
    pub log: String,
}

pub struct Toolchain {
    pub gcnc: PathBuf,
    llc: PathBuf,
    echoes_commands: bool,
}

impl Toolchain {
    pub fn new(gcnc: PathBuf) -> Result<Toolchain> {
        Ok(Toolchain { gcnc, llc: workspace::find_llvm_tool("llc")?, echoes_commands: false })
    }

    /// Uses `$GCNC`, or else builds gcnc with `profile`.
    pub fn from_profile(profile: Profile) -> Result<Toolchain> {
        Toolchain::new(workspace::find_or_build_gcnc(profile)?)
    }

    /// If `echoes_commands`, prints each command so that it can be rerun by hand.
    pub fn with_echo(self, echoes_commands: bool) -> Toolchain {
        Toolchain { echoes_commands, ..self }
    }

    /// Both compilers take the same command line.
    fn create_compile_command(&self, compiler: Compiler, source_path: &Path, gpu: &str) -> Command {
        let mut command = create_timeout_command(if compiler == Compiler::Llc { &self.llc } else { &self.gcnc });
        command.arg(source_path).args(["-mtriple=amdgcn-amd-amdhsa", &format!("-mcpu={gpu}")]);
        command
    }

    pub fn compile_object(
        &self,
        compiler: Compiler,
        source_path: &Path,
        gpu: &str,
        flags: &[String],
        object_path: &Path,
    ) -> Result<ToolResult<()>> {
        let mut command = self.create_compile_command(compiler, source_path, gpu);
        Ok(self.run_command(command.arg("-filetype=obj").args(flags).arg("-o").arg(object_path))?.map(drop))
    }

    pub fn compile_to_assembly(&self, compiler: Compiler, source_path: &Path, gpu: &str) -> Result<ToolResult<String>> {
        self.run_command(self.create_compile_command(compiler, source_path, gpu).args(["-filetype=asm", "-o", "-"]))
    }

    /// Links `object_paths` into the shared object `output_path`.
    pub fn link_objects(&self, object_paths: &[PathBuf], output_path: &Path) -> Result<ToolResult<()>> {
        let mut command = create_timeout_command(&workspace::find_llvm_tool("ld.lld")?);
        command.args(["-shared", "--no-undefined"]).args(object_paths).arg("-o").arg(output_path);
        Ok(self.run_command(&mut command)?.map(drop))
    }

    /// Runs `launch` of `object_path` on the emulator. The buffers are passed through files in `directory`.
    pub fn launch_kernel(
        &self,
        object_path: &Path,
        launch: &Launch,
        directory: &Path,
    ) -> Result<ToolResult<LaunchOutput>> {
        let mut command = create_timeout_command(&self.gcnc);
        command.arg("run").arg(object_path).args(["--kernel", &launch.kernel_name]).args(&launch.flags);
        for (flag, [x, y, z]) in [("--groups", launch.group_counts), ("--group-size", launch.group_size)] {
            command.args([flag, &format!("{x},{y},{z}")]);
        }
        let mut output_paths = Vec::new();
        for (index, argument) in launch.arguments.iter().enumerate() {
            command.arg("--arg").arg(match argument {
                Argument::Value(bytes) => format!("bytes:{}", Hex(bytes)),
                Argument::Lds(size) => format!("lds:{size}"),
                Argument::Buffer(bytes) => {
                    let [input_path, output_path] =
                        ["in", "out"].map(|extension| directory.join(format!("argument{index}.{extension}")));
                    fs::write(&input_path, bytes)?;
                    let text = format!("inout:{}:{}", input_path.display(), output_path.display());
                    output_paths.push(output_path);
                    text
                }
            });
        }
        Ok(match self.run_command(&mut command)? {
            Ok(log) => Ok(LaunchOutput { buffers: output_paths.iter().map(fs::read).collect::<Result<_, _>>()?, log }),
            Err(message) => Err(message),
        })
    }

    /// Returns the text of `gcnc SUBCOMMAND -h` for each subcommand, with its name.
    pub fn read_subcommand_help(&self) -> Result<Vec<(String, String)>> {
        let overview = self.read_gcnc_output(&["-h"])?;
        let names = regex!(r"(?m)^  ([a-z][a-z-]*)  ").captures_iter(&overview).map(|row| row[1].to_owned());
        let read_help = |name: String| self.read_gcnc_output(&[&name, "-h"]).map(|help| (name, help));
        let subcommands: Vec<_> = names.filter(|name| name != "help").map(read_help).collect::<Result<_>>()?;
        anyhow::ensure!(!subcommands.is_empty(), "gcnc -h lists no subcommand");
        Ok(subcommands)
    }

    /// Runs gcnc with `arguments`, which must succeed, and returns its output.
    pub fn read_gcnc_output(&self, arguments: &[&str]) -> Result<String> {
        let result = self.run_command(create_timeout_command(&self.gcnc).args(arguments))?;
        result.map_err(|message| anyhow::anyhow!("gcnc {}: {message}", arguments.join(" ")))
    }

    /// Returns the standard error and standard output of `command`.
    fn run_command(&self, command: &mut Command) -> Result<ToolResult<String>> {
        if self.echoes_commands {
            let arguments: Vec<_> = command.get_args().skip(1).map(OsStr::to_string_lossy).collect();
            eprintln!("$ {}", arguments.join(" "));
        }
        let output = command.env_remove("RUST_BACKTRACE").stdin(Stdio::null()).output()?;
        let log = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
        if output.status.success() {
            return Ok(Ok(log));
        }
        // A panic prints its location on one line and its message on the next.
        let message = log.trim().lines().take(2).collect::<Vec<_>>().join(" ");
        Ok(Err(if message.is_empty() {
            format!("timed out or failed without a message ({})", output.status)
        } else {
            message
        }))
    }
}

fn create_timeout_command(executable: &Path) -> Command {
    let mut command = Command::new("timeout");
    command.arg(TIMEOUT_SECONDS.to_string()).arg(executable);
    command
}

/// Returns the index, the actual value and the expected value of the first dword that differs.
pub fn find_dword_mismatch(actual: &[u8], expected: &[u8]) -> Option<(usize, u32, u32)> {
    assert_eq!(actual.len(), expected.len(), "the buffers differ in size");
    let (actual, expected) = (actual.as_chunks().0, expected.as_chunks().0);
    let index = actual.iter().zip(expected).position(|(actual, expected)| actual != expected)?;
    Some((index, u32::from_le_bytes(actual[index]), u32::from_le_bytes(expected[index])))
}

/// Displays bytes in hexadecimal.
pub struct Hex<'a>(pub &'a [u8]);

impl Display for Hex<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}
