<?xml version="1.0" encoding="utf-8"?>
<testsuites>
<testsuite name="pytest" tests="5" time="9.5" timestamp="2026-03-01T12:00:00.250000+01:00">
<testcase classname="test.inductor.test_ops.TestOps" name="test_wrong" time="1.0">
<rerun message="AssertionError: 1 != 2">first try</rerun>
</testcase>
<testcase classname="test.inductor.test_ops.TestOps" name="test_wrong" time="1.0">
<failure message="AssertionError: 1 != 2">second try</failure><system-out>printed</system-out>
</testcase>
<testcase classname="test.inductor.test_ops.TestOps" name="test_shaky" time="1.0">
<rerun message="RuntimeError: HIP error: an illegal memory access was encountered"/>
</testcase>
<testcase classname="test.inductor.test_ops.TestOps" name="test_shaky" time="0.5"/>
<testcase classname="test.inductor.test_ops.TestOps" name="test_once" time="0.5">
<rerun message="AssertionError"/><rerun message="AssertionError"/>
</testcase>
<testcase classname="test.inductor.test_ops.TestOps" name="test_known" time="0.5">
<skipped type="pytest.xfail" message=""/>
</testcase>
<testcase classname="test.inductor.test_ops" name="test_free" time="0.5"/>
</testsuite>
</testsuites>
