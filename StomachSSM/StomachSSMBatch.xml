<?xml version="1.0" encoding="utf-8"?>
<executable>
  <category>Shape Analysis</category>
  <title>Stomach SSM Batch</title>
  <description>Fits the stomach shape model to every case in a folder or a CSV table. Each case gets a folder of results; results.csv and cohort.html cover them all. A stopped run goes on where it was. For research only; not a medical device.</description>
  <version>0.3.0.dev0</version>
  <license>Apache-2.0. The bundled model is for non-commercial research.</license>
  <contributor>The StomachSSM contributors</contributor>
  <parameters>
    <label>Cases and results</label>
    <description>Give either a folder of cases or a table of them.</description>
    <directory>
      <name>casesFolder</name>
      <longflag>casesFolder</longflag>
      <description>A folder of label maps or meshes, or of one folder for each patient. Landmark files are paired by name.</description>
      <label>Folder of cases</label>
      <channel>input</channel>
    </directory>
    <file fileExtensions=".csv,.tsv,.txt">
      <name>casesTable</name>
      <longflag>casesTable</longflag>
      <description>A CSV table with the column input, and optionally case, landmarks, label and segment. It is used instead of the folder.</description>
      <label>Or table of cases</label>
      <channel>input</channel>
    </file>
    <directory>
      <name>outputFolder</name>
      <longflag>outputFolder</longflag>
      <description>Where the results go. It must be chosen: the initial value "." is refused.</description>
      <label>Output folder</label>
      <channel>output</channel>
    </directory>
    <integer>
      <name>label</name>
      <longflag>label</longflag>
      <description>The stomach's label, among several. 0 takes the only label, or the segment named stomach.</description>
      <label>Stomach label</label>
      <default>0</default>
    </integer>
    <string>
      <name>segment</name>
      <longflag>segment</longflag>
      <description>The stomach's segment, if it has another name.</description>
      <label>Or segment name</label>
    </string>
    <string>
      <name>rater</name>
      <longflag>rater</longflag>
      <description>Whose annotations to use. Leave empty for the mean of all raters.</description>
      <label>Rater</label>
    </string>
    <string>
      <name>annotations</name>
      <longflag>annotations</longflag>
      <description>The directory of the raters' annotations, if it is not "annotations" beside the scans.</description>
      <label>Annotations directory</label>
    </string>
  </parameters>
  <parameters advanced="true">
    <label>Fit</label>
    <description>The same for every case.</description>
    <integer>
      <name>oesophagusLabel</name>
      <longflag>oesophagusLabel</longflag>
      <description>The oesophagus's label, as evidence about the segmentation. 0 takes the segment of that name, if any.</description>
      <label>Oesophagus label</label>
      <default>0</default>
    </integer>
    <integer>
      <name>duodenumLabel</name>
      <longflag>duodenumLabel</longflag>
      <description>The duodenum's label, as evidence about the segmentation. 0 takes the segment of that name, if any.</description>
      <label>Duodenum label</label>
      <default>0</default>
    </integer>
    <integer>
      <name>liverLabel</name>
      <longflag>liverLabel</longflag>
      <description>The liver's label, as evidence about the segmentation. 0 takes the segment of that name, if any.</description>
      <label>Liver label</label>
      <default>0</default>
    </integer>
    <integer>
      <name>acquisition</name>
      <longflag>acquisition</longflag>
      <description>Which acquisition of a DICOM CT to use, among several. 0 chooses none.</description>
      <label>Acquisition</label>
      <default>0</default>
    </integer>
    <boolean>
      <name>enforceLandmarks</name>
      <longflag>enforceLandmarks</longflag>
      <description>Use the given landmarks even where they contradict the shape.</description>
      <label>Enforce landmarks</label>
      <default>false</default>
    </boolean>
    <boolean>
      <name>acceptProposals</name>
      <longflag>acceptProposals</longflag>
      <description>Treat an earlier fit's proposed landmarks as given, although they were not moved.</description>
      <label>Accept proposals</label>
      <default>false</default>
    </boolean>
    <boolean>
      <name>confirmed</name>
      <longflag>confirmed</longflag>
      <description>You have reviewed the flagged segmentations, and they are correct.</description>
      <label>Confirmed</label>
      <default>false</default>
    </boolean>
    <boolean>
      <name>operated</name>
      <longflag>operated</longflag>
      <description>Part of each stomach was resected.</description>
      <label>Operated</label>
      <default>false</default>
    </boolean>
    <string-enumeration>
      <name>method</name>
      <longflag>method</longflag>
      <description>How to segment a case that has only a CT. auto is TotalSegmentator if it is installed and the case has no landmarks, otherwise the built-in network. That needs onnxruntime: press "Segment and fit" once in the Stomach SSM module to install it.</description>
      <label>CT segmentation</label>
      <default>auto</default>
      <element>auto</element>
      <element>network</element>
      <element>landmarks</element>
      <element>totalsegmentator</element>
    </string-enumeration>
    <integer>
      <name>components</name>
      <longflag>components</longflag>
      <description>How many of the model's modes to fit.</description>
      <label>Modes</label>
      <default>30</default>
    </integer>
    <boolean>
      <name>noRefine</name>
      <longflag>noRefine</longflag>
      <description>Skip the model-free step.</description>
      <label>Do not refine</label>
      <default>false</default>
    </boolean>
    <file fileExtensions=".npz">
      <name>model</name>
      <longflag>model</longflag>
      <description>Leave empty for the bundled model.</description>
      <label>Model file</label>
      <channel>input</channel>
    </file>
    <string-enumeration>
      <name>solver</name>
      <longflag>solver</longflag>
      <description>PyTorch3D must be installed first.</description>
      <label>Solver</label>
      <default>gauss-newton</default>
      <element>gauss-newton</element>
      <element>pytorch3d</element>
    </string-enumeration>
    <file>
      <name>python</name>
      <longflag>python</longflag>
      <description>A Python program that has PyTorch3D. Leave empty for Slicer's own.</description>
      <label>Python for PyTorch3D</label>
      <channel>input</channel>
    </file>
  </parameters>
  <parameters advanced="true">
    <label>Running</label>
    <description>Where the work is done.</description>
    <integer>
      <name>jobs</name>
      <longflag>jobs</longflag>
      <description>How many processes to use. 0 takes one for each core, up to 8.</description>
      <label>Processes</label>
      <default>0</default>
    </integer>
    <string>
      <name>scheduler</name>
      <longflag>scheduler</longflag>
      <description>The address of a Dask scheduler, to run on its cluster instead.</description>
      <label>Dask scheduler</label>
    </string>
    <boolean>
      <name>overwrite</name>
      <longflag>overwrite</longflag>
      <description>Fit every case again, and replace any results that are there.</description>
      <label>Overwrite</label>
      <default>false</default>
    </boolean>
  </parameters>
  <parameters>
    <label>Counts</label>
    <description>Filled in when the run ends.</description>
    <integer>
      <name>cases</name>
      <description>All the cases.</description>
      <label>Cases</label>
      <default>0</default>
      <channel>output</channel>
    </integer>
    <integer>
      <name>good</name>
      <description>Fits with no doubt.</description>
      <label>Good</label>
      <default>0</default>
      <channel>output</channel>
    </integer>
    <integer>
      <name>check</name>
      <description>Fits whose findings must be read first.</description>
      <label>Check</label>
      <default>0</default>
      <channel>output</channel>
    </integer>
    <integer>
      <name>failed</name>
      <description>Failed fits, and files that could not be used.</description>
      <label>Failed</label>
      <default>0</default>
      <channel>output</channel>
    </integer>
  </parameters>
</executable>
