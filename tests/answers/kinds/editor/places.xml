<View style="display: grid; grid-template-columns: repeat(3, 440px); gap: 12px">
  <View>
    <Relations><Relation value="founded"/><Relation value="knows"/></Relations>
    <Labels name="entities" toName="text"><Label value="Person"/><Label value="Firm"/></Labels>
    <Text name="text" value="$text"/>
    <HyperTextLabels name="markup" toName="html"><Label value="Title"/><Label value="Author"/></HyperTextLabels>
    <HyperText name="html" value="$html" inline="true"/>
    <ParagraphLabels name="slots" toName="dialogue"><Label value="City"/><Label value="Turn"/></ParagraphLabels>
    <Paragraphs name="dialogue" value="$dialogue" layout="dialogue"/>
    <Repeater on="$lines" indexFlag="{{idx}}">
      <Labels name="words_{{idx}}" toName="line_{{idx}}"><Label value="Animal"/></Labels>
      <Text name="line_{{idx}}" value="$lines[{{idx}}].text"/>
      <Choices name="mood_{{idx}}" toName="line_{{idx}}" showInline="true"><Choice value="glad"/><Choice value="sad"/></Choices>
    </Repeater>
    <Labels name="sounds" toName="audio"><Label value="Speech"/><Label value="Noise"/></Labels>
    <Audio name="audio" value="$audio"/>
  </View>
  <View>
    <KeyPointLabels name="landmarks" toName="face"><Label value="Eye"/><Label value="Nose"/></KeyPointLabels>
    <EllipseLabels name="rounds" toName="face"><Label value="Head"/></EllipseLabels>
    <Image name="face" value="$image"/>
    <Labels name="script" toName="scan"><Label value="Print"/><Label value="Hand"/></Labels>
    <Image name="scan" value="$scan"/>
    <Rectangle name="word" toName="scan"/>
    <Polygon name="scrawl" toName="scan"/>
    <TextArea name="says" toName="scan" perRegion="true" editable="true"/>
    <RectangleLabels name="fields" toName="pages"><Label value="Date"/><Label value="Sum"/></RectangleLabels>
    <Image name="pages" valueList="$pages"/>
    <Choices name="sort" toName="pages" perItem="true" showInline="true"><Choice value="cover"/><Choice value="bill"/></Choices>
    <Rating name="legible" toName="pages" perItem="true"/>
  </View>
  <View>
    <TimeSeriesLabels name="events" toName="series"><Label value="Run"/><Label value="Change"/></TimeSeriesLabels>
    <TimeSeries name="series" valueType="json" value="$series" timeColumn="time" timeFormat="%Y-%m-%d %H:%M:%S.%f" fixedScale="true" overviewWidth="100%">
      <Channel column="speed" height="120"/>
    </TimeSeries>
    <TimelineLabels name="scenes" toName="film"><Label value="Moving"/><Label value="Still"/></TimelineLabels>
    <Video name="film" value="$video" height="160" timelineHeight="100"/>
    <Labels name="who" toName="clip"><Label value="Opossum"/><Label value="Bird"/></Labels>
    <Video name="clip" value="$video" height="200"/>
    <VideoRectangle name="track" toName="clip"/>
  </View>
</View>
