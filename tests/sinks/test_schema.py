"""tfx-bsl's public readers take schema.pbtxt as it is."""

import apache_beam as beam
import kit
import pytest
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.testing.util import assert_that, equal_to
from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2
from tfx_bsl.public import tfxio


def schema_of(output):
    return text_format.Parse((output.folder / "schema.pbtxt").read_text(), schema_pb2.Schema())


def rows_of(batch):
    rows = batch.to_pylist()
    return [{n: v for n, v in (row | row.pop("##SEQUENCE##", {})).items() if n != "##SEQUENCE##"} for row in rows]


def assert_reads_as_protobuf_does(reader, output):
    source = reader(str(output.folder / "*.tfrecord"), telemetry_descriptors=["test"], schema=schema_of(output))
    with beam.Pipeline(FnApiRunner()) as pipeline:
        rows = pipeline | source.BeamSource(batch_size=2) | beam.FlatMap(rows_of)
        present = rows | beam.Map(lambda row: {name: values for name, values in row.items() if values is not None})
        assert_that(present, equal_to(output.records()))
    return source


@pytest.mark.slow
def test_windows(clips):
    source = assert_reads_as_protobuf_does(tfxio.TFSequenceExampleRecord, clips)
    assert source.TensorAdapter().TypeSpecs()["image/height"].shape == [None, 1]


@pytest.mark.slow
def test_examples_with_awkward_names_and_features_that_some_lack(tmp_path):
    output = kit.run(tmp_path, [kit.frame("a.jpg") | {'caf\u00e9 "}\\\n': 1.5}, kit.frame("b.jpg", {})])
    source = assert_reads_as_protobuf_does(tfxio.TFExampleRecord, output)
    options = tfxio.TensorFlowDatasetOptions(batch_size=2, num_epochs=1, shuffle=False)
    (batch,) = source.TensorFlowDataset(options)
    assert batch["image/width"].numpy().tolist() == [[kit.WIDTH]] * 2
