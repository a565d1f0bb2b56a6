//! What each format puts in the model.

use serde_json::json;
use tracevet_analyzer::model::collective::Library;
use tracevet_analyzer::model::{Clock, Ns, Role, Trace, Writer};

use super::{call, event, fixture, kernel, kineto, kineto_with, launch, with};
use crate::support::{decode, shared};
use crate::trace_builder::{TraceBuilder, flow, proto};

/// How many launches, kernels, copies and memsets there are, and how many operations have their launch.
fn counts(trace: &Trace) -> [usize; 5] {
    let [launches, kernels, copies, memsets] =
        [Role::Launch, Role::Kernel, Role::Copy, Role::Memset].map(|role| trace.slices_with(role).len());
    [launches, kernels, copies, memsets, trace.gpu.ops.iter().filter(|op| op.launch().is_some()).count()]
}

fn collectives(trace: &Trace) -> Vec<(&str, u64)> {
    trace.collectives.iter().map(|one| (one.name, one.sequence)).collect()
}

#[test]
fn pytorch_has_work_steps_and_names_that_people_read() {
    let trace = decode(&fixture("torch-train.json"));
    assert_eq!(counts(&trace), [145, 120, 5, 20, 145]);
    assert_eq!(trace.steps.iter().map(|step| step.number).collect::<Vec<_>>(), [1, 2, 3, 4, 5]);
    assert_eq!([Role::Marker, Role::Sync].map(|role| trace.slices_with(role).len()), [20, 6]);
    let op = trace.gpu.ops[0];
    assert_eq!((trace.gpu.queue(&op).device, trace.gpu.queue(&op).stream), (Some(0), Some(7)));
    let [on_gpu, on_host] = [op.slice, op.launch().unwrap()].map(|slice| trace.slices.track(slice));
    assert_eq!(trace.process_title(trace.process_of(on_gpu).unwrap()), "GPU 0");
    assert_eq!([on_gpu, on_host].map(|track| trace.track_title(track)), ["stream 7", "thread 633 (python3)"]);
    assert_eq!(trace.recording.clock, Clock::Unix { zero: Ns(1_798_746_264_000_000_000) });
}

#[test]
fn a_rank_knows_its_place_and_its_collectives() {
    let trace = decode(&fixture("torch-rank1.json"));
    assert_eq!(
        (trace.processes[0].rank, trace.recording.world_size, trace.recording.has_subgroups),
        (Some(1), Some(4), Some(false))
    );
    let mut found = collectives(&trace);
    found.sort_unstable();
    assert_eq!(found, (0..5).map(|sequence| ("all_reduce", sequence)).collect::<Vec<_>>());
    let groups = json!({"distributedInfo": {"world_size": 4, "pg_config": [{"pg_size": 4}, {"pg_size": 2}]}});
    assert_eq!(decode(&kineto_with(groups, &[launch(1, 1)])).recording.has_subgroups, Some(true));
}

#[test]
fn jax_has_the_same_work_in_both_its_files() {
    for name in ["jax-train.xplane.pb", "jax-train.trace.json"] {
        let trace = decode(&fixture(name));
        assert_eq!(
            (counts(&trace), trace.steps.len(), trace.recording.writer),
            ([5, 40, 0, 0, 40], 5, Some(Writer::Xla)),
            "{name}"
        );
        assert!(trace.gpu.launches.iter().all(|launch| (launch.ops, launch.graph) == (8, Some(2))), "{name}");
    }
}

#[test]
fn an_nccl_collective_is_its_kernel_named_by_the_best_source() {
    let described =
        json!({"Collective name": "_allgather_base", "Process Group Name": "3", "In msg nelems": 64, "Seq": 9});
    let trace = decode(&kineto(&[
        with(kernel("ncclDevKernel_Generic(ncclWork*)", 1, 20..30), json!({"args": described})),
        event("user_annotation", "nccl:broadcast", 40..60, json!({})),
        call("cuLaunchKernelEx", 2, 45),
        kernel("ncclDevKernel_Generic(ncclWork*)", 2, 70..80),
        kernel("ncclKernel_SendRecv_RING_SIMPLE_Sum_int8_t(ncclWork*)", 3, 90..95),
        kernel("ncclDevKernel_ReduceScatter_Sum_f32_RING_LL(ncclWork*)", 4, 100..105),
    ]));
    assert_eq!(collectives(&trace), [("all_gather", 9), ("broadcast", 0), ("send_recv", 0), ("reduce_scatter", 1)]);
    let first = trace.collectives[0];
    assert_eq!((trace.text(first.comm), first.elements, first.is_numbered), (Some("3"), Some(64), true));
    assert_eq!(trace.roles(first.slice).collect::<Vec<_>>(), [Role::Kernel, Role::Collective]);
}

#[test]
fn a_gloo_collective_has_the_size_of_its_input() {
    let trace = decode(&kineto(&[event("user_annotation", "gloo:all_reduce", 1..9, json!({"Input Dims": [[4, 8]]}))]));
    let one = trace.collectives[0];
    assert_eq!((one.library, one.elements, one.waits), (Library::Gloo, Some(32), true));
}

#[test]
fn mpi_and_shmem_collectives_are_found_by_name_and_counted_once() {
    let names = [
        "MPI_Bcast",
        "MPI_Reduce_local",
        "MPI_Send",
        "MPI_Ialltoallv",
        "MPI_Allreduce_init",
        "shmem_barrier_all",
        "shmem_int_sum_to_all",
    ];
    let built = (1..).zip(names).fold(TraceBuilder::new(), |trace, (at, name)| trace.slice(name, at * 10..at * 10 + 5));
    let built = built.begin("MPI_Barrier", 100).slice("PMPI_Barrier", 101..102).end(103);
    let trace = decode(&built.category("timer_sampling").slice("MPI_Barrier", 200..201).finish());
    assert_eq!(
        collectives(&trace),
        [("broadcast", 0), ("all_to_all", 1), ("barrier", 0), ("all_reduce", 1), ("barrier", 2)]
    );
    assert_eq!(trace.collectives.iter().filter(|one| !one.waits).count(), 1);
    assert_eq!(trace.slices_with(Role::Sample).len(), 1);

    let marks = [("B", 1), ("E", 2)].map(|(ph, ts)| json!({"ph": ph, "ts": ts, "pid": 1, "name": "MPI_Allreduce"}));
    assert_eq!(collectives(&decode(json!({"traceEvents": marks}).to_string().as_bytes())), [("all_reduce", 0)]);
}

#[test]
fn a_stream_track_of_rocprof_sys_holds_kernels_and_copies() {
    let calls = TraceBuilder::new().category("rocm_hip_api").slice_with("hipGraphLaunch", 10..20, flow(5));
    let stream = calls.track(9, proto().bytes(2, "HIP Activity Stream 3")).category("rocm_hip_stream");
    let work = stream.slice_with("add", 30..40, flow(5)).slice_with("MEMORY_COPY_DEVICE_TO_HOST", 50..60, flow(5));
    let trace = decode(&work.slice("SCRATCH_MEMORY_ALLOC", 70..80).finish());
    assert_eq!(
        (counts(&trace), trace.gpu.queues[0].stream, trace.recording.writer),
        ([1, 1, 1, 0, 2], Some(3), Some(Writer::RocprofSys))
    );
}

#[test]
#[ignore = "needs the shared corpus"]
fn every_writer_has_its_work_linked() {
    for (path, expected) in [
        ("cases/public/hta-mi250/mi250_minitoy_train_ROCm6_2_kineto.json.gz", [16, 14, 2, 0, 16]),
        ("cases/public/xprof-tpu-old/tpu_inference_2.xplane.pb", [414, 414, 0, 0, 414]),
        ("corpus/xplane/tracelens-jax-conv/tw003.xplane.pb", [234, 235, 0, 0, 235]),
        ("cases/public/sys-transpose-rocpd/rocpd-3638851.db.gz", [1008, 1004, 48, 0, 1052]),
        ("cases/public/sys-transpose-rocpd/perfetto-trace-3638851.proto", [1008, 1004, 48, 0, 1052]),
        ("corpus/runs/rocprofv3-taylor/results.pftrace", [67, 64, 12, 0, 76]),
        ("corpus/runs/omnitrace-1.11.2-matmul/perfetto-trace-180124.proto", [4, 1, 3, 0, 4]),
        ("corpus/chrome-json/hip-course/hip-trace.json", [4, 1, 3, 0, 4]),
        ("corpus/rocpd/rocmprofiledata/matmul_result.rpd", [85, 29, 55, 1, 85]),
        ("corpus/sdk-json/tracelens/908_results.json.gz", [0, 43_915, 0, 0, 0]),
    ] {
        assert_eq!(counts(&decode(&std::fs::read(shared(path)).unwrap())), expected, "{path}");
    }
}

#[test]
fn a_process_has_the_rank_that_a_merging_tool_put_before_its_name() {
    let names = [
        ("RANK 2 - GPU", Some(2)),
        ("[Rank 1] reranker", Some(1)),
        ("Rank 8 (local rank 0)", Some(8)),
        ("reranker 3", None),
        ("ranking_model 3", None),
    ];
    for (name, rank) in names {
        let named = json!({"ph": "M", "name": "process_name", "pid": 100, "args": {"name": name}});
        let trace = decode(&kineto(&[named, launch(1, 10), kernel("add", 1, 20..30)]));
        let host = trace.processes.iter().find(|process| process.pid == Some(100)).unwrap();
        assert_eq!(host.rank, rank, "{name}");
    }
}
