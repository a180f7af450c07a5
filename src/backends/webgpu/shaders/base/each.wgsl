// One invocation for each item.

fn kernel(group: u32, lane: u32) {
  let i = group * WORKGROUP_SIZE + lane;
  if (i < params.each_count) {
    each(i);
  }
}
