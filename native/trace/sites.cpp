#include "trace/sites.h"

#include <algorithm>
#include <vector>

namespace ikp {
namespace {

using InstrType::OperandType;

// A predicate straight after an address, as in `LDGSTS [R1], [R2.64], P0`, says whether that address is read.
const InstrType::operand_t* predicate_after(Instr& instruction, int operand) {
  if (operand + 1 >= instruction.getNumOperands()) return nullptr;
  const InstrType::operand_t* next = instruction.getOperand(operand + 1);
  return next->type == OperandType::PRED ? next : nullptr;
}

void insert_probe(Instr& instruction, int operand, int reference, uint32_t site, CUdeviceptr channel) {
  const InstrType::operand_t* predicate = predicate_after(instruction, operand);
  nvbit_insert_call(&instruction, "ikp_wb_trace", IPOINT_BEFORE);
  nvbit_add_call_arg_mref_addr64(&instruction, reference);
  if (reference == 0 && std::string(instruction.getOpcodeShort()) == "LDGSTS") {
    nvbit_add_call_arg_mref_addr64(&instruction, 1);
  } else {
    nvbit_add_call_arg_const_val64(&instruction, 0);
  }
  nvbit_add_call_arg_const_val64(&instruction, channel);
  nvbit_add_call_arg_guard_pred_val(&instruction);
  if (predicate && predicate->u.pred.num != InstrType::PT) {
    nvbit_add_call_arg_pred_val_at(&instruction, predicate->u.pred.num);
  } else {
    nvbit_add_call_arg_const_val32(&instruction, 1);
  }
  nvbit_add_call_arg_const_val32(&instruction, predicate && predicate->is_not);
  nvbit_add_call_arg_const_val32(&instruction, site);
  nvbit_add_call_arg_const_val32(&instruction, instruction.getMemorySpace() == InstrType::MemorySpace::GENERIC);
}

}  // namespace

std::string insert_probes(CUcontext context, CUfunction kernel, const std::string& opcodes, CUdeviceptr channel) {
  std::vector<CUfunction> functions = {kernel};
  for (CUfunction callee : nvbit_get_related_functions(context, kernel))
    if (std::find(functions.begin(), functions.end(), callee) == functions.end()) functions.push_back(callee);

  std::string lines, wanted = " " + opcodes + " ";
  uint32_t site = 0;
  for (CUfunction function : functions) {
    std::string name = nvbit_get_func_name(context, function, true);
    for (Instr* instruction : nvbit_get_instrs(context, function)) {
      if (wanted.find(std::string(" ") + instruction->getOpcodeShort() + " ") == std::string::npos) continue;
      for (int operand = 0, reference = 0; operand < instruction->getNumOperands(); ++operand) {
        if (instruction->getOperand(operand)->type != OperandType::MREF) continue;
        insert_probe(*instruction, operand, reference, site++, channel);
        lines += name + "\t" + std::to_string(instruction->getOffset()) + "\t" + std::to_string(reference++) + "\t" +
                 instruction->getOpcode() + "\n";
      }
    }
  }
  return lines;
}

}  // namespace ikp
