-- The base of every run: limits, stop and retry rules, and the signatures of ROCm's faults.
local retry = require "outlast.retry"
local stop = require "outlast.stop"

-- Built-in signatures rank below a user's signatures, which have priority 0. A fault that the GPU
-- or its driver reported ranks first, then the resulting error, then how the process ended.
local FAULT, ERROR, LIBRARY, VAGUE, ENDING = -10, -20, -25, -30, -40

-- Each framework prints a HIP error differently, and PyTorch may call it a CUDA error.
local function hip_error(code, name, text)
  local spellings = {
    [[(?:HIP|CUDA) error: ]] .. text,
    [[(?:hip|cuda)Error]] .. name .. [[\b]],
    [[(?:HIP|ROCM)_ERROR_(?i:]] .. name:gsub("(%l)(%u)", "%1_?%2") .. [[)\b]],
    [[hipError_t\(]] .. code .. [[\)]],
    [[Triton Error \[HIP\]: +Code: ]] .. code .. ",",
    [[(?:Cuda|HIP) failure:? (?:\d+ )?']] .. text,
  }
  return table.concat(spellings, "|")
end

-- Early releases print a queue's status only as a number.
local function queue_abort(code, status)
  return [[HSA_STATUS_ERROR_]] .. status .. [[\b|aborting with status: ]] .. code .. [[\b]]
end

-- No pattern is anchored: a fault message can begin in the middle of a line of test output.
-- Signatures with `gpu` trigger the health checks. Some patterns are for the kernel log.
local signatures = {
  ["memory-fault"] = {
    [[Memory access fault by GPU]],
    [[GPU index: \d+, faulting addr: ]],
    [[\] (?:(?:no-)?retry )?page fault \(src_id:]],
    queue_abort("0x2b", "MEMORY_FAULT"),
    hip_error(700, "IllegalAddress", "an illegal memory access"),
    gpu = "fault",
    priority = FAULT,
  },
  ["gpu-hang"] = {
    [[HW Exception by GPU .*reason ?: ?GPU Hang]],
    [[Memory access fault by GPU .*Reason: Generic hang recovery]],
    gpu = "reset",
    priority = FAULT,
  },
  -- An ECC error causes a reset. Every process on that GPU sees it, possibly as a memory fault.
  ["ecc-error"] = {
    [[HW Exception by GPU .*reason ?: ?ECC]],
    [[Memory access fault by GPU .*Reason: [DS]RAM ECC failure]],
    [[(?i:u)ncorrectable hardware error|poison is consumed by (?:client|source)]],
    hip_error(214, "ECCNotCorrectable", "uncorrectable ECC error"),
    gpu = "reset",
    priority = FAULT,
  },
  ["queue-abort-aperture"] = {
    queue_abort("0x29", "MEMORY_APERTURE_VIOLATION"),
    gpu = "fault",
    priority = FAULT,
  },
  ["queue-abort-invalid-isa"] = {
    queue_abort("0x100f", "INVALID_ISA"),
    gpu = "fault",
    priority = FAULT,
  },
  ["queue-abort-illegal-instruction"] = {
    queue_abort("0x2a", "ILLEGAL_INSTRUCTION"),
    gpu = "fault",
    priority = FAULT,
  },
  ["mes-failure"] = {
    [[MES(?:\([\d, ]+\))? (?:failed to respon[ds]|might be in unrecoverable|ring buffer is full)]],
    gpu = "reset",
    priority = FAULT,
  },
  ["ring-timeout"] = { [[\bring \S+ timeout, signaled seq=]], gpu = "reset", priority = FAULT },
  ["preemption-failure"] = {
    [[qcm fence wait loop timeout expired|unsuccessful queues preemption]],
    [[Queue preemption failed for queue|Failed to (?:evict process queues|quiesce KFD)]],
    gpu = "reset",
    priority = FAULT,
  },
  ["gpu-reset"] = {
    [[GPU reset(?: begin!|\(\d+\) failed)|ASIC reset failed|VRAM is lost due to GPU reset]],
    [[GPU Recovery Failed|GPU recovery disabled|Starting \S+ ring reset|device wedged, but]],
    gpu = "reset",
    priority = FAULT,
  },
  ["queue-reset"] = { [[queue id \S+ at pasid \S+ is reset]], gpu = "fault", priority = FAULT },
  ["memory-critical-error"] = { [[Memory critical error by ]], gpu = "fault", priority = FAULT },
  ["device-lost"] = { [[device lost from bus]], gpu = "reset", priority = FAULT },
  ["kfd-unusable"] = { [[Unable to open /dev/kfd]], gpu = "absent", priority = FAULT },
  ["out-of-memory"] = {
    [[(?:HIP|CUDA) out of memory]],
    [[Code: 0x1008 Available Free mem]],
    [[RESOURCE_EXHAUSTED: (?!Shared memory)]],
    queue_abort("0x1008", "OUT_OF_RESOURCES"),
    hip_error(2, "OutOfMemory", "out of memory"),
    [[Insufficient device memory to allocate|: out of memory \(2\)]],
    [[Free memory on device \S* ?\(.*\) on startup is less than]],
    priority = ERROR,
  },
  ["queue-abort"] = {
    [[(?:Callback: Queue \S+|callbackQueue) [Aa]borting with (?:error|status)(?!.*0x1008)]],
    [[Queue at \S+ inactivated due to async error]],
    gpu = "fault",
    priority = ERROR,
  },
  ["launch-failure"] = {
    hip_error(719, "LaunchFailure", "unspecified launch failure"),
    [[ROCM_ERROR_LAUNCH_FAILED]],
    gpu = "fault",
    priority = ERROR,
  },
  ["invalid-device-function"] = {
    hip_error(98, "InvalidDeviceFunction", "invalid device function"),
    priority = ERROR,
  },
  ["no-kernel-image"] = {
    hip_error(209, "NoBinaryForGpu", "no kernel image is available"),
    hip_error(200, "InvalidImage", "device kernel image is invalid"),
    [[Cannot find Symbol with name: |hipModuleLoad failed: ]],
    [[rocBLAS error: Cannot read .*TensileLibrary]],
    priority = ERROR,
  },
  ["device-assert"] = {
    hip_error(710, "Assert", "device-side assert"),
    gpu = "fault",
    priority = ERROR,
  },
  ["no-gpu"] = {
    [[No (?:HIP|CUDA) GPUs are available]],
    hip_error(100, "NoDevice", "no ROCm-capable device"),
    gpu = "absent",
    priority = ERROR,
  },
  ["lds-limit-triton"] = { [[out of resource: shared memory, Required: \d+]], priority = ERROR },
  ["lds-limit-xla"] = { [[Shared memory size limit exceeded]], priority = ERROR },
  ["llvm-error"] = { "LLVM ERROR: ", priority = ERROR },
  ["triton-compile"] = {
    [[Pipeline failed while executing \[|PassManager::run failed]],
    priority = VAGUE,
  },
  ["blas-error"] = {
    [[(?:HIP|CUDA) error: (?:HIP|CU)BLAS_STATUS_|(?:rocBLAS|rocblaslt) error\b]],
    gpu = "fault",
    priority = LIBRARY,
  },
  ["miopen-error"] = { [[miopenStatus(?!Success)\w+]], priority = LIBRARY },
  ["shm-full"] = { [[/dev/shm/.*No space left on device]], priority = ERROR },
  ["rank-timeout"] = { [[Process \d+ (?:terminated or )?timed out after \d]], priority = ENDING },
  sanitizer = { [[(?:ERROR|WARNING): [A-Z][a-z]+Sanitizer: ]], priority = ERROR },
  ["collective-timeout"] = {
    [[Watchdog caught collective operation timeout]],
    [[Termination timeout for `.*` of \d+ seconds exceeded]],
    gpu = "fault",
    priority = ERROR,
  },
  ["heap-corruption"] = {
    [[corrupted (?:double-linked list|size vs\. prev_size)]],
    [[double free or corruption]],
    [[(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): [a-z]+ ]],
    priority = ERROR,
  },
  ["rccl-error"] = {
    [[NCCL WARN Cuda failure]],
    [[NCCL error.*unhandled cuda error]],
    [[\[FATAL ERROR\]: HIP failure]],
    gpu = "fault",
    priority = VAGUE,
  },
  ["hip-error"] = {
    [[(?:HIP|CUDA) error: ]],
    [[Search for `hipError\w+']],
    [[Triton Error \[HIP\]: +Code: \d+]],
    [[INTERNAL: .*(?:ROCM_ERROR_|HIP_ERROR_|hipError_t\()]],
    gpu = "fault",
    priority = VAGUE,
  },
  ["accelerator-error"] = {
    [[terminate called after throwing an instance of 'c10::AcceleratorError']],
    gpu = "fault",
    priority = ENDING,
  },
  ["host-segfault"] = {
    [[Fatal Python error: Segmentation fault]],
    signal = "SIGSEGV",
    priority = ENDING,
  },
}

-- The skip reasons that PyTorch and JAX give when a test needs more GPUs.
local NUMBER = [[(?<![\w.])(?:[1-9]\d*|one|two|three|four|five|six|seven|eight)]]
local GPUS = [[(?:(?:cuda|hip|rocm|gpu|local|global|visible|available)[ -])*]]
  .. [[(?:gpu|device|accelerator)s?\b]]
local GPU = [[(?:cuda|hip|rocm|gpus?|accelerators?)\b]]
local GPU_SOFTWARE = [[(?:triton\b|nccl\b|]] .. GPU .. ")"
local needs_gpus = {
  counted = { "(?i)" .. NUMBER .. [[(?:\+| or more)? ]] .. GPUS },
  several = {
    [[(?i)\bmulti(?:ple)?[ _-]?]] .. GPUS,
    [[(?i)(?:\bonly|more than|greater than|>) ?(?:one|1) ]] .. GPUS,
    [[(?i)\b(?:not enough|insufficient|too few) ]] .. GPUS .. "(?! memory)",
    [[(?i)devices greater than 1|non-zero device|GPU device 1 is not|device per process]],
    [[device_count\(\) (?:>=? [1-9]|<=? [1-9]|== 1)]],
    gpus = 2,
  },
  any = {
    [[(?i)\bno (?:supported device \(|AMD )?]] .. GPU,
    [[(?i)\b(?:requires?|needs?|uses) (?:an? |big |AMD |\w+ (?:and|&) )*]] .. GPU_SOFTWARE,
    [[(?i)\b]] .. GPU_SOFTWARE .. [[(?: \w+){0,2}? (?:not (?:available|found)|unavailable)]],
    [[(?i)\b]] .. GPU .. [[(?: \w+){0,2}? (?:required|needed)]],
    [[(?i)\bonly (?:\w+ )?(?:on|for) (?:an? )?]] .. GPU .. "|" .. GPU .. [[(?: test)?[ -]only]],
    [[\b(?:HAS|RUN|TEST)_(?:CUDA|GPU)|cuda\.is_available\(\)|device with tags \{'cpu']],
    gpus = 1,
  },
}

local explain = {
  trials = 20,
  steps = {
    culprits = true,
    kernel = true,
    sample = true,
    command = true,
    settings = true,
    compiler = function(cause)
      local text = (cause.node .. cause.output):lower()
      return not cause.adapter
        and (cause.packages.torch or text:find "torch" or text:find "inductor")
    end,
  },
  -- Each has the plain name and, where C++ mangles it, the mangled name.
  owners = {
    ["Tensile (hipBLASLt or rocBLAS)"] = [[Cijk_]],
    rocBLAS = [[rocblas]],
    rocSPARSE = [[rocsparse]],
    rocSOLVER = [[rocsolver]],
    rocPRIM = [[rocprim]],
    rocRAND = [[rocrand]],
    rocFFT = [[rocfft|^fft_rtc_]],
    MIOpen = [[(?i)miopen|^naive_conv_|^igemm_]],
    ["Inductor and Triton"] = [[\btriton_(?:poi|red|per|tem|for)_]],
    ATen = [[\bat::|N2at\d]],
    ["Composable Kernel"] = [[\bck(?:_tile)?::|N2ck\d|N7ck_tile]],
    AOTriton = [[^(?:attn_fwd|bwd_kernel_d|bwd_preprocess)]],
    RCCL = "[nr]ccl(?:Dev)?Kernel",
    ["HIP (copies and fills)"] = [[__amd_rocclr_]],
  },
  settings = {
    no_caching = { PYTORCH_NO_HIP_MEMORY_CACHING = "1" },
    no_fragment_allocator = { HSA_DISABLE_FRAGMENT_ALLOCATOR = "1" },
    no_sdma = { HSA_ENABLE_SDMA = "0" },
    one_hw_queue = { GPU_MAX_HW_QUEUES = "1" },
    dev_kernarg = { HIP_FORCE_DEV_KERNARG = "1" },
    host_kernarg = { HIP_FORCE_DEV_KERNARG = "0" },
    no_scratch_reclaim = { HSA_NO_SCRATCH_RECLAIM = "1" },
    xnack = { HSA_XNACK = "1" },
    no_buffer_ops = { AMDGCN_USE_BUFFER_OPS = "0" },
    no_async_copy = { TRITON_HIP_USE_ASYNC_COPY = "0" },
    no_llvm_opt = { DISABLE_LLVM_OPT = "1" },
  },
  -- The allocator's settings make other overruns fault, which could hide a cure in their group.
  groups = {
    allocator = { "no_caching", "no_fragment_allocator" },
    queues = { "no_sdma", "one_hw_queue", "dev_kernarg" },
    memory = { "no_scratch_reclaim", "host_kernarg", "xnack" },
    triton = { "no_buffer_ops", "no_async_copy", "no_llvm_opt" },
  },
}

---@param host outlast.Host
return function(host)
  return {
    python = "python3",
    gpu = "auto",
    -- With HIP_VISIBLE_DEVICES, Proton refuses to profile and `torchrun --virtual-local-rank` puts
    -- all ranks on one GPU.
    pin = "ROCR_VISIBLE_DEVICES",
    needs_gpus = needs_gpus,
    -- Without a seed, each process of these draws other cases.
    programs = {
      ["rocfft-test"] = { arguments = { "--seed", "1" } },
      ["hipfft-test"] = { arguments = { "--seed", "1" } },
    },
    env = {
      -- With the workers' one-byte core limit, a fault prints its message and aborts with no dump.
      HSA_DISABLE_COREDUMP_ON_EXCEPTION = "1",
      -- If the core limit must stay 0, HIP 7 would otherwise hide the fault and continue.
      HIP_SKIP_ABORT_ON_GPU_ERROR = host.cores_forbidden and "0" or nil,
    },
    collect_jobs = math.max(2, math.min(host.cpus, 8)),
    batch_mode = "file",
    shard_size = 100,
    start = "auto",
    standby = 4,
    start_attempts = 3,
    timeouts = {
      startup = 600,
      test = 300,
      file = 43200,
      exit = 30,
      terminate = 3,
      kill = 20,
      stuck = 60,
      hook = 5,
      probe = 60,
      check = 300,
      recover = 300,
      command = 30,
    },
    progress_interval = 60,
    health = { interval = 30, recoveries = 3 },
    output = { head = 64 * 1024, tail = 192 * 1024 },
    bundle = {
      examples = 3,
      max_bytes = "2G",
      commands = {
        rocminfo = { "rocminfo" },
        ["amd-smi-static"] = { "amd-smi", "static" },
        ["amd-smi-metric"] = { "amd-smi", "metric" },
      },
    },
    cache_budget = "50G",
    cores = { keep = 0, max_bytes = "10G", min_free = "5G" },
    stop = {
      aborts = stop.adjacent(5, { signal = "SIGABRT" }),
      timeouts = stop.adjacent(3, { state = "timedout" }),
    },
    retry = { limit = retry.upto(2) },
    signatures = signatures,
    explain = explain,
  }
end
