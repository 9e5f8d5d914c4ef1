-- sysbench's own oltp_read_only, in which a share of the transactions update a row instead.

require("oltp_common")

sysbench.cmdline.options.write_percent = { "The share of transactions that write", 0 }

function prepare_statements()
  for _, prepare in ipairs({ prepare_begin, prepare_commit, prepare_point_selects, prepare_simple_ranges, prepare_sum_ranges,
    prepare_order_ranges, prepare_distinct_ranges, prepare_non_index_updates }) do
    prepare()
  end
end

function event()
  begin()
  if sysbench.rand.uniform_double() * 100 < sysbench.opt.write_percent then
    execute_non_index_updates()
  else
    for _, execute in ipairs({ execute_point_selects, execute_simple_ranges, execute_sum_ranges, execute_order_ranges,
      execute_distinct_ranges }) do
      execute()
    end
  end
  commit()
end
