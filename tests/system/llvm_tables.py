"""llvm_tables.py ELF.h holds dh-rocm's table of processors against LLVM's llvm/BinaryFormat/ELF.h."""

import re
import sys
from pathlib import Path

from dh_rocm._gpu import tables

header = Path(sys.argv[1]).read_text()
rows = re.findall(r"X\((0x\w+), EF_AMDGPU_MACH_AMDGCN_(GFX\w+)", header)
rows += [(number, name) for name, number in re.findall(r"EF_AMDGPU_MACH_AMDGCN_(GFX\w+)\s*=\s*(0x\w+)", header)]
in_llvm = {int(number, 16): name.lower().replace("_", "-") for number, name in rows}
if not in_llvm:
    sys.exit(f"{sys.argv[1]} names no processor. Give LLVM's ELF.h, or teach this script its new form.")

faults = [
    f"PROCESSOR_BY_MACH lacks {number:#x}: {name}"
    for number, name in in_llvm.items()
    if tables.PROCESSOR_BY_MACH.get(number) != name
]
generics = [name for name in in_llvm.values() if name.endswith("-generic")]
faults += [
    f"GENERIC_MEMBERS lacks {name}: see LLVM's AMDGPUUsage" for name in generics if name not in tables.GENERIC_MEMBERS
]
print("\n".join(faults) or f"The tables have all {len(in_llvm)} of LLVM's processors.")
sys.exit(bool(faults))
