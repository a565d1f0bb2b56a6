//! The system's allocator, with huge pages for a trace's columns.
//!
//! Faulting them in 4 KiB at a time is a third of a check, and most kernels give huge pages only when asked.
//! `mimalloc` is no faster on the whole, and takes up to twice the memory.
#![expect(unsafe_code, reason = "an allocator and `madvise` are unsafe")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::NonNull;

use nix::sys::mman::{MmapAdvise, madvise};

const PAGE_BYTES: usize = 4096;
const HUGE_PAGE_BYTES: usize = 2 << 20;
/// A smaller block would waste far more than it holds, in the unused part of its huge page.
const LARGE_BYTES: usize = 900 << 10;

struct HugePages;

#[global_allocator]
static ALLOCATOR: HugePages = HugePages;

/// The kernel aligns a mapping of whole huge pages. Half a page is left for `malloc`'s header.
fn padded(size: usize, align: usize) -> Layout {
    let whole_pages = || (size + PAGE_BYTES).next_multiple_of(HUGE_PAGE_BYTES) - PAGE_BYTES / 2;
    let size = if (LARGE_BYTES..isize::MAX as usize / 2).contains(&size) { whole_pages() } else { size };
    // SAFETY: both come from a valid layout, and a size is padded only far below the greatest.
    unsafe { Layout::from_size_align_unchecked(size, align) }
}

/// Gives each large block a mapping of its own. It then grows without a copy.
pub fn map_large_blocks() {
    // SAFETY: these only set two thresholds. Setting the first stops `malloc` from raising the second by itself.
    #[cfg(target_env = "gnu")]
    unsafe {
        nix::libc::mallopt(nix::libc::M_MMAP_THRESHOLD, LARGE_BYTES as i32);
        nix::libc::mallopt(nix::libc::M_TRIM_THRESHOLD, 2 * HUGE_PAGE_BYTES as i32);
    }
}

/// A large block cannot reuse the holes that growing lists left in the heap, so they would add to the peak.
fn release_holes_before(size: usize) {
    if size >= 3 * HUGE_PAGE_BYTES {
        // SAFETY: it only gives free pages back to the kernel.
        #[cfg(target_env = "gnu")]
        unsafe {
            nix::libc::malloc_trim(0)
        };
    }
}

fn advise(block: *mut u8, size: usize) -> *mut u8 {
    if size >= LARGE_BYTES
        && let Some(page) = NonNull::new(block.map_addr(|address| address & !(PAGE_BYTES - 1)))
    {
        // SAFETY: the pages are those of a live block, and this advice changes none of their content.
        // It is only a hint, so a kernel that refuses it is no error.
        let _ = unsafe { madvise(page.cast(), size, MmapAdvise::MADV_HUGEPAGE) };
    }
    block
}

// SAFETY: every call goes to `System`, with its sizes padded in the same way.
unsafe impl GlobalAlloc for HugePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let layout = padded(layout.size(), layout.align());
        release_holes_before(layout.size());
        // SAFETY: the caller's guarantees are those that `System` needs.
        advise(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let layout = padded(layout.size(), layout.align());
        // SAFETY: as for `alloc`.
        advise(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let (layout, size) = (padded(layout.size(), layout.align()), padded(size, layout.align()).size());
        // SAFETY: as for `alloc`.
        advise(unsafe { System.realloc(block, layout, size) }, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as for `alloc`.
        unsafe { System.dealloc(block, padded(layout.size(), layout.align())) }
    }
}
