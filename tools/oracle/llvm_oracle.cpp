// Rebuilds each function of AMDGPU objects as LLVM machine IR, runs one LLVM pass on it, and prints what the pass adds.
//
// Usage: llvm_oracle PASS CPU FEATURES MODE OBJECT...
//   PASS  post-RA-hazard-rec or si-insert-waitcnts
//   MODE  intact, or stripped to drop every s_waitcnt and s_nop first
//
// Prints a line for each finding, then "total INSTRUCTION_COUNT FINDING_COUNT". Code that cannot be rebuilt is an error.

#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/InitializePasses.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include <map>
#include <set>

using namespace llvm;

namespace {

/// How many instructions a finding shows on each side.
constexpr size_t CONTEXT_LENGTH = 3;

[[noreturn]] void exit_with_error(const Twine &message) {
  errs() << "error: " << message << "\n";
  exit(1);
}

struct DecodedInst {
  MCInst inst;
  uint64_t address = 0, size = 0;
  std::string text;

  bool has_prefix(StringRef prefix) const { return StringRef(text).starts_with(prefix); }
  bool is_branch() const { return has_prefix("s_cbranch") || has_prefix("s_branch"); }
  bool falls_through() const { return !has_prefix("s_branch") && !has_prefix("s_endpgm") && !has_prefix("s_setpc"); }
  uint64_t get_branch_target() const { return address + size + 4 * int64_t(int16_t(inst.getOperand(0).getImm())); }
};

/// What the passes share.
struct Oracle {
  TargetMachine &machine;
  bool is_stripped;
  StringMap<unsigned> opcodes_by_name{}, registers_by_name{};
  DenseMap<unsigned, unsigned> pseudo_opcodes{};
  std::string object_path{};
  StringMap<std::vector<DecodedInst>> functions{};
  /// For each rebuilt instruction of the current function, its index in `functions`.
  DenseMap<const MachineInstr *, size_t> inst_indices{};
  size_t instruction_count = 0, finding_count = 0;

  /// Returns the opcode that LLVM's passes know for the encoded `opcode`.
  unsigned get_pseudo_opcode(unsigned opcode) {
    if (unsigned known = pseudo_opcodes.lookup(opcode))
      return known;
    const MCInstrInfo &info = *machine.getMCInstrInfo();
    const MCInstrDesc &encoded = info.get(opcode);
    auto is_match = [&](const MCInstrDesc &pseudo) {
      return pseudo.isPseudo() && pseudo.getNumOperands() == encoded.getNumOperands() &&
             pseudo.implicit_defs().size() >= encoded.implicit_defs().size();
    };
    // Generations disagree on whether the name of an addition with a carry has "_CO".
    std::string name = info.getName(opcode).str();
    for (const std::string &spelling : {name, Regex("_U32").sub("_CO_U32", name), Regex("_CO_").sub("_", name)})
      for (StringRef stem = spelling; stem.contains('_');) {
        stem = stem.rsplit('_').first;
        for (const char *suffix : {"", "_e64", "_e32", "_gfx9", "_gfx9_e64", "_vgprcd_e64"})
          if (unsigned pseudo = opcodes_by_name.lookup((stem + suffix).str()); pseudo && is_match(info.get(pseudo)))
            return pseudo_opcodes[opcode] = pseudo;
      }
    exit_with_error(object_path + ": no pseudo-instruction matches " + info.getName(opcode));
  }

  /// Returns the register that LLVM's passes know for one that the disassembler names after its encoding.
  unsigned get_pseudo_register(MCRegister encoded) const {
    StringRef name = machine.getMCRegisterInfo()->getName(encoded);
    for (StringRef suffix : {"_vi", "_ci", "_gfx9plus", "_gfxpre11"})
      name.consume_back(suffix);
    return registers_by_name.lookup(name);
  }
};

struct RebuildPass : MachineFunctionPass {
  static inline char ID;
  Oracle &oracle;
  std::map<uint64_t, MachineBasicBlock *> blocks;

  explicit RebuildPass(Oracle &oracle) : MachineFunctionPass(ID), oracle(oracle) {}

  bool runOnMachineFunction(MachineFunction &function) override {
    const auto &code = oracle.functions[function.getName()];
    function.getProperties().setNoVRegs().setNoPHIs().resetIsSSA().resetTracksLiveness();
    function.getRegInfo().freezeReservedRegs();
    create_blocks(function, code);
    oracle.inst_indices.clear();
    MachineBasicBlock *block = nullptr;
    for (auto [index, decoded] : enumerate(code)) {
      if (auto next = blocks.find(decoded.address); next != blocks.end()) {
        if (block && code[index - 1].falls_through())
          add_edge(block, next->second);
        block = next->second;
      }
      if (oracle.is_stripped && (decoded.has_prefix("s_waitcnt") || decoded.has_prefix("s_nop")))
        continue;
      oracle.inst_indices[append_inst(*block, decoded)] = index;
      oracle.instruction_count++;
    }
    remove_preheaders(function);
    return true;
  }

  void create_blocks(MachineFunction &function, const std::vector<DecodedInst> &code) {
    blocks = {{code.front().address, nullptr}};
    for (const auto &decoded : code) {
      if (decoded.is_branch())
        blocks[decoded.get_branch_target()];
      if (decoded.is_branch() || !decoded.falls_through())
        blocks[decoded.address + decoded.size];
    }
    for (auto &[address, block] : blocks)
      function.push_back(block = function.CreateMachineBasicBlock());
  }

  static void add_edge(MachineBasicBlock *from, MachineBasicBlock *to) {
    if (!from->isSuccessor(to))
      from->addSuccessor(to);
  }

  /// LLVM drains vmcnt in some loop preheaders as an optimization. A block with a second successor is no preheader.
  static void remove_preheaders(MachineFunction &function) {
    MachineBasicBlock *sink = function.CreateMachineBasicBlock();
    for (auto &block : function)
      if (block.succ_size() == 1)
        add_edge(&block, sink);
    function.push_back(sink);
  }

  MachineInstr *append_inst(MachineBasicBlock &block, const DecodedInst &decoded) {
    unsigned opcode = decoded.has_prefix("s_setpc")    ? oracle.opcodes_by_name["S_SETPC_B64_return"]
                      : decoded.has_prefix("s_swappc") ? oracle.opcodes_by_name["SI_CALL"]
                                                       : oracle.get_pseudo_opcode(decoded.inst.getOpcode());
    const MCInstrDesc &description = oracle.machine.getMCInstrInfo()->get(opcode);
    auto builder = BuildMI(block, block.end(), DebugLoc(), description);
    for (unsigned index = 0; index < description.getNumOperands(); index++) {
      MCOperand operand = index < decoded.inst.getNumOperands() ? decoded.inst.getOperand(index) : MCOperand::createImm(0);
      if (decoded.is_branch() && index == 0) {
        builder.addMBB(blocks[decoded.get_branch_target()]);
        add_edge(&block, blocks[decoded.get_branch_target()]);
      } else if (operand.isReg()) {
        builder.addReg(oracle.get_pseudo_register(operand.getReg()), getDefRegState(index < description.getNumDefs()));
      } else {
        int64_t value = operand.isImm() ? operand.getImm() : 0;
        if (operand.isExpr())
          operand.getExpr()->evaluateAsAbsolute(value);
        builder.addImm(value);
      }
    }
    return builder.getInstr();
  }
};

struct ReportPass : MachineFunctionPass {
  static inline char ID;
  Oracle &oracle;

  explicit ReportPass(Oracle &oracle) : MachineFunctionPass(ID), oracle(oracle) {}

  bool runOnMachineFunction(MachineFunction &function) override {
    const auto &code = oracle.functions[function.getName()];
    size_t next_index = 0;
    for (auto &block : function)
      for (auto &inst : block) {
        auto original = oracle.inst_indices.find(&inst);
        if (original == oracle.inst_indices.end()) {
          if (!is_repeated_entry_wait(inst, code))
            print_finding(inst, code, next_index);
          continue;
        }
        const DecodedInst &decoded = code[original->second];
        if (decoded.has_prefix("s_waitcnt") && inst.getOperand(0).getImm() != decoded.inst.getOperand(0).getImm())
          print_finding(inst, code, original->second);
        next_index = original->second + 1;
      }
    return false;
  }

  /// LLVM starts every device function with a wait, and does not look for one that is there. The two must be equal.
  bool is_repeated_entry_wait(const MachineInstr &inst, const std::vector<DecodedInst> &code) const {
    return !oracle.is_stripped && &inst == &inst.getMF()->front().front() && code.front().has_prefix("s_waitcnt") &&
           inst.getOpcode() == oracle.opcodes_by_name.lookup("S_WAITCNT") &&
           inst.getOperand(0).getImm() == code.front().inst.getOperand(0).getImm();
  }

  /// Prints `inst`, which LLVM put before or in place of `code[index]`.
  void print_finding(const MachineInstr &inst, const std::vector<DecodedInst> &code, size_t index) {
    oracle.finding_count++;
    if (oracle.is_stripped)
      return;
    index = std::min(index, code.size() - 1);
    outs() << oracle.object_path << ": " << inst.getMF()->getName() << " at " << format_hex(code[index].address, 0)
           << ": LLVM adds " << oracle.machine.getMCInstrInfo()->getName(inst.getOpcode());
    if (inst.getNumOperands() && inst.getOperand(0).isImm())
      outs() << " " << format_hex(inst.getOperand(0).getImm(), 6);
    for (size_t shown = index - std::min(index, CONTEXT_LENGTH); shown < std::min(index + CONTEXT_LENGTH, code.size()); shown++)
      outs() << (shown == index ? " >>> " : " | ") << code[shown].text;
    outs() << "\n";
  }
};

struct Disassembler {
  const MCSubtargetInfo &subtarget;
  MCContext context;
  std::unique_ptr<MCDisassembler> decoder;
  std::unique_ptr<MCInstPrinter> printer;

  explicit Disassembler(const TargetMachine &machine)
      : subtarget(*machine.getMCSubtargetInfo()),
        context(machine.getTargetTriple(), machine.getMCAsmInfo(), machine.getMCRegisterInfo(), &subtarget),
        decoder(machine.getTarget().createMCDisassembler(subtarget, context)),
        printer(machine.getTarget().createMCInstPrinter(machine.getTargetTriple(), 0, *machine.getMCAsmInfo(),
                                                        *machine.getMCInstrInfo(), *machine.getMCRegisterInfo())) {}

  std::vector<DecodedInst> decode_function(object::ELFSymbolRef symbol) {
    auto section = cantFail(symbol.getSection());
    auto bytes = arrayRefFromStringRef(cantFail(section->getContents()));
    uint64_t start = cantFail(symbol.getAddress()) - section->getAddress();
    std::vector<DecodedInst> code;
    for (uint64_t address = start; address < start + symbol.getSize(); address += code.back().size) {
      DecodedInst &decoded = code.emplace_back();
      decoded.address = address;
      if (!decoder->getInstruction(decoded.inst, decoded.size, bytes.slice(address), address, nulls()))
        exit_with_error(symbol.getObject()->getFileName() + ": cannot decode offset " + Twine(address));
      std::string text;
      raw_string_ostream stream(text);
      printer->printInst(&decoded.inst, address, "", subtarget, stream);
      decoded.text = StringRef(text).trim().str();
    }
    return code;
  }
};

void check_object(Oracle &oracle, Disassembler &disassembler, const PassInfo &pass) {
  auto binary = ExitOnError(oracle.object_path + ": ")(object::ObjectFile::createObjectFile(oracle.object_path));
  LLVMContext context;
  Module module("oracle", context);
  module.setTargetTriple(oracle.machine.getTargetTriple());
  module.setDataLayout(oracle.machine.createDataLayout());
  std::set<std::string> symbol_names;
  for (auto symbol : binary.getBinary()->symbols())
    symbol_names.insert(cantFail(symbol.getName()).str());
  oracle.functions.clear();
  for (object::ELFSymbolRef symbol : binary.getBinary()->symbols()) {
    if (symbol.getELFType() != ELF::STT_FUNC || !symbol.getSize())
      continue;
    std::string name = cantFail(symbol.getName()).str();
    oracle.functions[name] = disassembler.decode_function(symbol);
    auto *type = FunctionType::get(Type::getVoidTy(context), false);
    auto *function = Function::Create(type, Function::ExternalLinkage, name, module);
    if (symbol_names.count(name + ".kd"))
      function->setCallingConv(CallingConv::AMDGPU_KERNEL);
    ReturnInst::Create(context, BasicBlock::Create(context, "", function));
  }
  legacy::PassManager passes;
  TargetPassConfig *config = oracle.machine.createPassConfig(passes);
  passes.add(config);
  passes.add(new MachineModuleInfoWrapperPass(&oracle.machine));
  config->setInitialized();
  passes.add(new RebuildPass(oracle));
  passes.add(pass.createPass());
  passes.add(new ReportPass(oracle));
  passes.run(module);
}

} // namespace

int main(int argc, char **argv) {
  if (argc < 5)
    exit_with_error("usage: llvm_oracle PASS CPU FEATURES intact|stripped OBJECT...");
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUDisassembler();
  PassRegistry &registry = *PassRegistry::getPassRegistry();
  initializeCore(registry);
  initializeCodeGen(registry);
  initializeAnalysis(registry);
  const PassInfo *pass = registry.getPassInfo(StringRef(argv[1]));
  if (!pass)
    exit_with_error(Twine("unknown pass ") + argv[1]);

  Triple triple("amdgcn-amd-amdhsa");
  std::string message;
  const Target *target = TargetRegistry::lookupTarget(triple, message);
  if (!target)
    exit_with_error(message);
  std::unique_ptr<TargetMachine> machine(target->createTargetMachine(triple, argv[2], argv[3], TargetOptions(), Reloc::PIC_));
  Oracle oracle{*machine, StringRef(argv[4]) == "stripped"};
  for (unsigned opcode = 0; opcode < machine->getMCInstrInfo()->getNumOpcodes(); opcode++)
    oracle.opcodes_by_name[machine->getMCInstrInfo()->getName(opcode)] = opcode;
  for (unsigned number = 1; number < machine->getMCRegisterInfo()->getNumRegs(); number++)
    oracle.registers_by_name[machine->getMCRegisterInfo()->getName(number)] = number;

  Disassembler disassembler(*machine);
  for (int index = 5; index < argc; index++) {
    oracle.object_path = argv[index];
    check_object(oracle, disassembler, *pass);
  }
  outs() << "total " << oracle.instruction_count << " " << oracle.finding_count << "\n";
}
